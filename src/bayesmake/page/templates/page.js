const contents = document.querySelector("nav details");
const narrow = matchMedia("screen and (max-width: 900px)");
const fitContents = () => { contents.open = !narrow.matches; };
narrow.addEventListener("change", fitContents);
fitContents();
contents.addEventListener("click", (event) => { if (event.target.closest("a")) fitContents(); });

const links = [...contents.querySelectorAll("a")];
const places = links.map((link) => document.getElementById(link.hash.slice(1)));
function markPlace() {
  const current = links[Math.max(places.findLastIndex((place) => place.getBoundingClientRect().top < 120), 0)];
  for (const link of links) {
    link.ariaCurrent = link === current ? "location" : null;
    link.parentElement.classList.toggle("within", link.parentElement.contains(current));
  }
}
addEventListener("scroll", markPlace, { passive: true });
markPlace();

document.addEventListener("click", (event) => event.target.closest(".picture")?.classList.toggle("enlarged"));

let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("main details:not([open])")];
  for (const fold of folded) fold.open = true;
});
addEventListener("afterprint", () => { for (const fold of folded) fold.open = false; });
