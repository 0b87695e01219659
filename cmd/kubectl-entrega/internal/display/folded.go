package display

// Folded prints a line after a short mark. Unlike a paragraph it keeps its spaces, and what does not fit goes on indented.
func (p *Printer) Folded(mark, text string) {
	head, rest := cut(Clean(text), p.Width-Columns(mark))
	p.Line(mark + head)
	for indent := mark + "  "; rest != ""; {
		head, rest = cut(rest, p.Width-Columns(indent))
		p.Line(indent + head)
	}
}
