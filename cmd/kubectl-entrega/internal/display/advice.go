package display

import "errors"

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
