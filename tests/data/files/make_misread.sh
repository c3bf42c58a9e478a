#!/bin/sh
# Writes the fixtures of test_misread.py. Run it in this folder, with openpyxl, LibreOffice 7.4 and R 4.6.
set -e
python - <<'PYTHON'
import openpyxl

book = openpyxl.Workbook()
book.active.append(["notes"])
book.active.merge_cells("A1:C9")
sheet = book.create_sheet("Data")
for row in [
    [],
    [None, "Field notes"],
    [None, "site", "weight", None],
    [None, None, "pre", "post"],
    [None, "north", 1.5, 2],
    [None, None, 2.5, 3],
    [None, None, 7, None],
    [None, "south", 4, 9],
    [],
    [None, None, 5, 1],
]:
    sheet.append(row)
for cells in ("B2:D2", "B3:B4", "C3:D3", "B5:B7", "C7:D7", "B8:B10"):
    sheet.merge_cells(cells)
book.save("/tmp/merged.xlsx")
PYTHON
for format in xlsx xls ods; do soffice --headless --convert-to $format /tmp/merged.xlsx; done
LANG=C.UTF-8 Rscript -e '
  town <- iconv(c("Łódź", "Kraków"), "UTF-8", "CP1250")
  saveRDS(data.frame(town = structure(2:1, levels = rev(town), class = "factor")), "cp1250.rds", version = 2)'
