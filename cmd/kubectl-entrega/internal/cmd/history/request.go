package history

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cli"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cluster"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
)

type requestCommand struct {
	conn     *cli.Connection
	streams  *cli.Streams
	attempt  int
	bodyOnly bool
}

// exchange is an attempt with its request, which is nil if it cannot be shown.
type exchange struct {
	Request *cluster.SentRequest `json:"request"`
	Attempt historyv1.Attempt    `json:"attempt"`
}

func newRequestCommand(conn *cli.Connection, streams *cli.Streams) *cobra.Command {
	c := &requestCommand{conn: conn, streams: streams}
	cmd := &cobra.Command{
		Use:   "request ID",
		Short: "Show what a delivery sent, and what came back",
		Long: `Show the request of a delivery's attempt, after the transform of that time or as
the whole batch, and the response with its headers. Credentials are hidden.`,
		Example: `  kubectl entrega request whd_01J8ZM4T5R7N8M1ABV0W9X2Y3Q

  # Save the exact bytes that the first attempt sent
  kubectl entrega request whd_01J8ZM4T5R7N8M1ABV0W9X2Y3Q --attempt 1 --body > a`,
		Args: cli.Takes(1, 1),
		RunE: conn.Online(func(ctx context.Context, args []string) error { return c.show(ctx, path.Base(args[0])) }),
	}
	cmd.Flags().IntVar(&c.attempt, "attempt", 0, "The attempt's number (default the latest)")
	cmd.Flags().BoolVar(&c.bodyOnly, "body", false, "Print only the request's body, byte for byte")
	return cmd
}

func (c *requestCommand) show(ctx context.Context, id string) error {
	if c.bodyOnly && c.streams.Format != "" {
		return errors.New("give --body or --output, not both")
	}
	delivery, err := c.conn.Client.History().Delivery(ctx, id)
	if err != nil {
		return err
	}
	attempts := delivery.Status.Attempts
	i := slices.IndexFunc(attempts, func(a historyv1.Attempt) bool { return int(a.Number) == c.attempt })
	switch {
	case len(attempts) == 0:
		return fmt.Errorf("%s has had no attempt, so it has sent nothing", id)
	case c.attempt == 0:
		i = len(attempts) - 1
	case i < 0:
		return fmt.Errorf("--attempt must be from 1 to %d", delivery.Status.Attempt)
	}
	shown := exchange{Attempt: attempts[i]}
	// The response is worth showing even if the request cannot be.
	request, refusal := c.conn.Client.REST().SentRequest(ctx, id, int(shown.Attempt.Number))
	if refusal == nil {
		shown.Request = &request
	}
	if c.bodyOnly {
		c.streams.Out.File(request.Body)
		return refusal
	}
	return errors.Join(c.streams.Show(shown, func() { c.print(delivery, &shown) }), refusal)
}

func (c *requestCommand) print(delivery *historyv1.Delivery, e *exchange) {
	out := c.streams.Out
	out.Textf("Attempt %d of %d to %s, at %s", e.Attempt.Number, delivery.Status.Attempt, delivery.Spec.Endpoint, e.Attempt.StartedAt.Local().Format(time.RFC3339))
	if r := e.Request; r != nil {
		out.Line("")
		printMessage(out, "> ", r.URL, r.Headers, r.Body)
	}
	out.Line("")
	printMessage(out, "< ", strings.TrimSuffix(display.Attempt(e.Attempt)+": "+e.Attempt.Error, ": "), e.Attempt.ResponseHeaders, e.Attempt.ResponseBody)
}

// printMessage begins every line with a mark, so that a receiver's text cannot pass for the command's own.
func printMessage(out *display.Printer, mark, first string, headers map[string]string, body string) {
	out.Folded(mark, first)
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		out.Folded(mark, name+": "+headers[name])
	}
	if body != "" {
		out.Line(mark)
	}
	for line := range strings.Lines(body) {
		out.Folded(mark, strings.TrimRight(line, "\r\n"))
	}
}
