package display

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"golang.org/x/term"
)

const (
	defaultWidth = 80
	minWidth     = 60
	labelWidth   = 10
	columnGap    = "  "
)

// Printer writes clean lines that fit its stream.
type Printer struct {
	// Width is the terminal's, or 80 for any other stream.
	Width int

	stream    io.Writer
	terminal  bool
	drawing   bool
	documents int
	err       error
}

// NewPrinter returns a Printer for a stream.
func NewPrinter(stream io.Writer) *Printer {
	p := &Printer{Width: defaultWidth, stream: stream}
	if file, ok := stream.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		p.terminal = true
		if columns, _, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 {
			p.Width = max(columns, minWidth)
		}
	}
	return p
}

// Err returns the first error that a write met.
func (p *Printer) Err() error { return p.err }

func (p *Printer) write(text string) {
	if p.err == nil {
		_, p.err = io.WriteString(p.stream, text)
	}
}

// Line prints a line that the caller has laid out.
func (p *Printer) Line(text string) { p.write(strings.TrimRight(Clean(text), " ") + "\n") }

// File prints what a program will read. Only a terminal gets its control characters spelt out.
func (p *Printer) File(text string) {
	if !p.terminal {
		p.write(text)
		return
	}
	for line := range strings.Lines(strings.TrimPrefix(text, "\uFEFF")) {
		p.Line(line)
	}
}

// Textf prints a paragraph.
func (p *Printer) Textf(format string, args ...any) { p.Hanging("", fmt.Sprintf(format, args...)) }

// Hanging prints a paragraph whose first line begins with a short lead, and indents the rest to match.
func (p *Printer) Hanging(lead, text string) {
	indent := Columns(lead)
	for _, line := range wrap(text, p.Width-indent) {
		p.Line(lead + line)
		lead = strings.Repeat(" ", indent)
	}
}

// Excerpt prints the beginning of an error or a response body, if there is one.
func (p *Printer) Excerpt(lead, text string) {
	const lines = 2
	if clipped := Clip(text, lines*(p.Width-Columns(lead))); clipped != "" {
		p.Hanging(lead, clipped)
	}
}

// Field prints a labelled paragraph.
func (p *Printer) Field(label, text string) { p.Hanging(Cell(label, labelWidth), text) }

var plainWord = regexp.MustCompile(`^([-\w./:=@,]+|\|)$`)

// Command prints a command that can be pasted into a shell, so it never breaks a word.
func (p *Printer) Command(words ...string) {
	const continuation = ` \`
	line := " "
	for i, word := range words {
		word = Clean(word)
		if !plainWord.MatchString(word) {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		if i > 0 && Columns(line+" "+word+continuation) > p.Width {
			p.Line(line + continuation)
			line = "   "
		}
		line += " " + word
	}
	p.Line(line)
}

// Row prints one row of a table whose widths are fixed, as they are for rows yet to come.
func (p *Printer) Row(widths []int, row ...string) {
	cells := make([]string, len(row))
	for i, text := range row {
		cells[i] = Cell(text, widths[i])
	}
	p.Line(strings.Join(cells, columnGap))
}

// Advice is a next step: a sentence, and the commands that it speaks of.
type Advice struct {
	Text     string
	Commands [][]string
}

// Advise returns Advice.
func Advise(text string, commands ...[]string) Advice {
	return Advice{Text: text, Commands: commands}
}

// For attaches the advice to an error.
func (a Advice) For(err error) error { return &advisedError{error: err, advice: a} }

type advisedError struct {
	error
	advice Advice
}

func (e *advisedError) Unwrap() error { return e.error }

// Advice prints a next step.
func (p *Printer) Advice(advice Advice) {
	p.Hanging("", advice.Text)
	for _, command := range advice.Commands {
		p.Command(command...)
	}
}

// Failure prints an error and the advice attached to it, or each of several joined errors.
func (p *Printer) Failure(err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			p.Failure(err)
		}
		return
	}
	p.Hanging("error: ", err.Error())
	if advised, ok := errors.AsType[*advisedError](err); ok {
		p.Advice(advised.advice)
	}
}
