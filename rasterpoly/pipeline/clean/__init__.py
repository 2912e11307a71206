"""Clean: recolour specks and small holes on the traced sheet, before any ring is built."""
