package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/spf13/cobra"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/textfile"
)

// Streams are a command's input and output.
type Streams struct {
	In *os.File
	// Out takes results, and Log everything that a pipe should not see.
	Out, Log *display.Printer
	// Format is the value of -o.
	Format display.Format

	warnings sync.Mutex
}

// Show prints a result as -o asks, or else calls text to print it for people.
func (s *Streams) Show(result any, text func()) error {
	if s.Format != "" {
		return s.Out.Encode(s.Format, result)
	}
	text()
	return nil
}

// Warnf prints a warning. It is safe for concurrent use.
func (s *Streams) Warnf(format string, args ...any) {
	s.warnings.Lock()
	defer s.warnings.Unlock()
	s.Log.Hanging("Warning: ", fmt.Sprintf(format, args...))
}

// HandleWarningHeaderWithContext shows a warning from the API server.
func (s *Streams) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	s.Warnf("%s", text)
}

// List is how -o prints several results.
type List[T any] struct {
	Items []T `json:"items"`
}

// ListOf returns a List whose items are never null in JSON.
func ListOf[T any](items []T) List[T] { return List[T]{Items: append([]T{}, items...)} }

// maxFileBytes is room for some 500,000 endpoints.
const maxFileBytes = 128 << 20

// InputFile is a file that a command reads.
type InputFile struct{ path, encoding Word }

// AddFlags makes a command take the file as its argument or as --filename, and adds --encoding.
func (f *InputFile) AddFlags(cmd *cobra.Command) {
	cmd.Flags().VarP(&f.path, "filename", "f", "The file, in place of FILE")
	cmd.Flags().Var(&f.encoding, "encoding", "The file's encoding, such as windows-1252 (default UTF-8)")
	cmd.Args = cobra.MatchAll(Takes(0, 1), func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) == 0 && f.path == "":
			return UsageError(cmd, errors.New("FILE is missing; - is standard input"))
		case len(args) > 0 && f.path != "":
			return errors.New("give FILE or --filename, not both")
		case len(args) > 0:
			f.path = Word(args[0])
		}
		return nil
	})
	cmd.ValidArgsFunction = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	cobra.CheckErr(cmd.MarkFlagFilename("filename"))
}

// Name is what messages call the file.
func (f *InputFile) Name() string {
	if f.path == "-" {
		return "standard input"
	}
	return string(f.path)
}

// Read returns the file's text, decoded.
func (f *InputFile) Read(ctx context.Context, stdin *os.File) (string, error) {
	source := stdin
	if f.path != "-" {
		var err error
		if source, err = os.Open(string(f.path)); err != nil {
			return "", err
		}
		defer source.Close()
	}
	text, err := Interruptibly(ctx, func() (string, error) {
		data, err := io.ReadAll(io.LimitReader(source, maxFileBytes+1))
		if err != nil {
			return "", err
		}
		if len(data) > maxFileBytes {
			return "", fmt.Errorf("it is larger than %d MiB; split it", maxFileBytes>>20)
		}
		return textfile.Decode(data, string(f.encoding))
	})
	if err == nil {
		return text, nil
	}
	err = fmt.Errorf("%s: %w", f.Name(), err)
	if errors.Is(err, textfile.ErrEncoding) {
		err = display.Advise(`Save it as UTF-8, or name its encoding. Excel's plain "CSV" usually needs --encoding windows-1252.`).For(err)
	}
	return "", err
}

// Interruptibly calls read, but returns at once on Ctrl-C, because a stream may never end.
func Interruptibly(ctx context.Context, read func() (string, error)) (string, error) {
	var text string
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return text, err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
