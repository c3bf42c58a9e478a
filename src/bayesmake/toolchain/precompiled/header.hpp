// What is compiled once per machine. It leaves out work that every program would repeat for nothing,
// and changes no arithmetic. It is written for the pinned CmdStan, and is not used with any other.

// Boost warms its functions' tables from static initialisers, which C++11 made needless.
namespace boost::math::detail {
struct no_initializer {
  static void force_instantiate() {}
};
#define SKIP_2(name)                                                  \
  template <class, class> struct name;                                \
  template <class P> struct name<double, P> : no_initializer {};      \
  template <class P> struct name<long double, P> : no_initializer {};
#define SKIP_3(name)                                                         \
  template <class, class, class> struct name;                                \
  template <class P, class T> struct name<double, P, T> : no_initializer {}; \
  template <class P, class T> struct name<long double, P, T> : no_initializer {};
SKIP_2(bessel_k0_initializer) SKIP_2(bessel_k1_initializer) SKIP_2(igamma_initializer) SKIP_2(lgamma_initializer)
SKIP_3(expm1_initializer) SKIP_3(owens_t_initializer)
template <class> struct bessel_j1_initializer;
template <> struct bessel_j1_initializer<long double> : no_initializer {};
}  // namespace boost::math::detail

// CmdStan's main.o already starts the autodiff stack.
#define STAN_MATH_REV_CORE_INIT_CHAINABLESTACK_HPP

// Stan's base class compiles a program's log density 16 times and its generated quantities twice. Sampling,
// optimising and log_prob need the density only up to a constant, with and without the Jacobian: this one has those.
#define STAN_MODEL_MODEL_BASE_CRTP_HPP
#include <stan/model/model_base.hpp>
#include <stan/math.hpp>

namespace stan::model {
// Defined apart, so that it can be compiled apart: beside the rest of the program, and with more care.
template <typename Program>
math::var density_of(const Program& program, Eigen::Matrix<math::var, -1, 1>& vars, bool jacobian, std::ostream* out) {
  return jacobian ? program.template log_prob<true, true>(vars, out)
                  : program.template log_prob<true, false>(vars, out);
}
#define DENSITY_OF(Program) \
  stan::math::var stan::model::density_of(const Program&, Eigen::Matrix<stan::math::var, -1, 1>&, bool, std::ostream*)

template <typename Program>
class model_base_crtp : public model_base {
  using Values = Eigen::VectorXd;
  using Vars = Eigen::Matrix<math::var, -1, 1>;
  const Program& program() const { return static_cast<const Program&>(*this); }

  template <typename Point>
  [[gnu::noinline]] math::var density(const Point& point, bool jacobian, std::ostream* out) const {
    Vars vars(point.size());
    std::copy_n(point.data(), point.size(), vars.data());
    return density(vars, jacobian, out);
  }
  math::var density(Vars& vars, bool jacobian, std::ostream* out) const {
    return density_of(program(), vars, jacobian, out);
  }
  template <typename Point>
  [[gnu::noinline]] double value(const Point& point, bool jacobian, std::ostream* out) const {
    math::nested_rev_autodiff scope;
    return density(point, jacobian, out).val();
  }

 public:
  using model_base::model_base;

#define DENSITY(name, jacobian)                                                                                 \
  double name(Values& x, std::ostream* out) const override { return value(x, jacobian, out); }                  \
  math::var name(Vars& x, std::ostream* out) const override { return density(x, jacobian, out); }               \
  double name(std::vector<double>& x, std::vector<int>&, std::ostream* out) const override {                    \
    return value(x, jacobian, out);                                                                             \
  }                                                                                                             \
  math::var name(std::vector<math::var>& x, std::vector<int>&, std::ostream* out) const override {              \
    return density(x, jacobian, out);                                                                           \
  }
  DENSITY(log_prob, false) DENSITY(log_prob_propto, false)
  DENSITY(log_prob_jacobian, true) DENSITY(log_prob_propto_jacobian, true)

  [[gnu::noinline]] void write_array(rng_t& rng, Values& x, Values& row, bool transformed, bool generated,
                                     std::ostream* out) const override {
    program().write_array(rng, x, row, transformed, generated, out);
  }
  void write_array(rng_t& rng, std::vector<double>& x, std::vector<int>&, std::vector<double>& row, bool transformed,
                   bool generated, std::ostream* out) const override {
    Values point = math::to_vector(x), made;
    // After an exception, the caller still writes the row as far as it got.
    try {
      write_array(rng, point, made, transformed, generated, out);
    } catch (...) {
      row = math::to_array_1d(made);
      throw;
    }
    row = math::to_array_1d(made);
  }
  void unconstrain_array(const Values& x, Values& free, std::ostream* out) const override {
    program().unconstrain_array(x, free, out);
  }
  void unconstrain_array(const std::vector<double>& x, std::vector<double>& free, std::ostream* out) const override {
    program().unconstrain_array(x, free, out);
  }
  void transform_inits(const io::var_context& inits, Values& free, std::ostream* out) const override {
    program().transform_inits(inits, free, out);
  }
};
}  // namespace stan::model

#undef SKIP_2
#undef SKIP_3
#undef DENSITY
#include <stan/model/model_header.hpp>

// Writing numbers is most of the cost of generated quantities. This writes the same digits several times faster.
#ifdef __GLIBCXX__
#include <charconv>
struct QuickNumbers : std::num_put<char> {
  iter_type do_put(iter_type out, std::ios_base& stream, char fill, double value) const override {
    char text[32];
    const bool is_plain = stream.flags() == (stream.dec | stream.skipws) && !stream.width() && stream.precision() <= 17;
    if (!is_plain) return num_put::do_put(out, stream, fill, value);
    return std::copy(text, std::to_chars(text, std::end(text), value, std::chars_format::general, stream.precision()).ptr, out);
  }
};
inline const std::locale former_locale = std::locale::global(std::locale(std::locale(), new QuickNumbers));
#endif

// The templates that common.stan uses are instantiated here, so that no program has to.
#define USING_R
#define stan_model common_program
#include "common.hpp"
#undef stan_model
#undef USING_R
inline void instantiate(common_program& program, stan::rng_t& rng, Eigen::VectorXd& values,
                        Eigen::Matrix<stan::math::var, -1, 1>& vars) {
  stan::model::density_of(program, vars, true, nullptr);
  program.write_array<stan::rng_t>(rng, values, values);
}
