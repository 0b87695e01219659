package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
)

// UsageError adds to an error the advice to read the command's help.
func UsageError(cmd *cobra.Command, err error) error {
	return display.Advise("For usage and examples, run:", strings.Fields(cmd.CommandPath()+" --help")).For(err)
}

// Unlimited is the upper bound to give Takes for a list of arguments.
const Unlimited = -1

// Takes checks the number of arguments, and that none is empty or would be changed by JSON encoding.
func Takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return UsageError(cmd, fmt.Errorf("%s is missing", strings.TrimSuffix(strings.Fields(cmd.Use)[1], "...")))
		case most != Unlimited && len(args) > most:
			return UsageError(cmd, fmt.Errorf("unexpected argument %q", args[most]))
		case slices.Contains(args, ""):
			return UsageError(cmd, errors.New("an argument is empty"))
		case slices.ContainsFunc(args, func(arg string) bool { return !utf8.ValidString(arg) }):
			return errors.New("an argument is not UTF-8")
		default:
			return nil
		}
	}
}

// Word is a flag that may be left out but not left empty: an unset shell variable must not widen a
// key, or send an event to another audience.
type Word string

func (w *Word) String() string { return string(*w) }

// Type names the flag's value in help.
func (*Word) Type() string { return "string" }

// Set refuses text that is blank or not UTF-8.
func (w *Word) Set(text string) error {
	switch {
	case strings.TrimSpace(text) == "":
		return errors.New("it is empty; give a value or leave the flag out")
	case !utf8.ValidString(text):
		return errors.New("it is not UTF-8")
	default:
		*w = Word(text)
		return nil
	}
}

// defaultTimeout outlasts an attempt's default timeout, and ends before the first default retry.
const defaultTimeout = 30 * time.Second

// AddTimeoutFlag adds --timeout.
func AddTimeoutFlag(cmd *cobra.Command, timeout *time.Duration) {
	cmd.Flags().DurationVar(timeout, "timeout", defaultTimeout, "How long to wait")
}
