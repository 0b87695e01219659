package plugin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/textfile"
)

// maxFileBytes is room for some 500,000 endpoints.
const maxFileBytes = 128 << 20

// inputFile is a file that a command reads.
type inputFile struct{ path, encoding word }

func (f *inputFile) addFlags(cmd *cobra.Command) {
	cmd.Flags().VarP(&f.path, "filename", "f", "The file, in place of FILE")
	cmd.Flags().Var(&f.encoding, "encoding", "The file's encoding, such as windows-1252 (default UTF-8)")
	cmd.Args = cobra.MatchAll(takes(0, 1), func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) == 0 && f.path == "":
			return usageError(cmd, errors.New("FILE is missing; - is standard input"))
		case len(args) > 0 && f.path != "":
			return errors.New("give FILE or --filename, not both")
		case len(args) > 0:
			f.path = word(args[0])
		}
		return nil
	})
	cmd.ValidArgsFunction = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	cobra.CheckErr(cmd.MarkFlagFilename("filename"))
}

func (f *inputFile) name() string {
	if f.path == "-" {
		return "standard input"
	}
	return string(f.path)
}

func (s *session) readText(ctx context.Context, f inputFile) (string, error) {
	source := s.in
	if f.path != "-" {
		var err error
		if source, err = os.Open(string(f.path)); err != nil {
			return "", err
		}
		defer source.Close()
	}
	text, err := interruptibly(ctx, func() (string, error) {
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
	if err = fmt.Errorf("%s: %w", f.name(), err); errors.Is(err, textfile.ErrEncoding) {
		err = display.Advise(`Save it as UTF-8, or name its encoding. Excel's plain "CSV" usually needs --encoding windows-1252.`).For(err)
	}
	return "", err
}

// interruptibly reads from a stream that may never end, so that Ctrl-C still works.
func interruptibly(ctx context.Context, read func() (string, error)) (string, error) {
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
