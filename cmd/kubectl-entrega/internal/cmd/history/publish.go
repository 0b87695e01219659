package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cluster"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
)

type publishOptions struct {
	data, file             word
	tenant, idempotencyKey word
	tags                   []string
	wait                   bool
	timeout                time.Duration
}

// publication is what -o prints for publish.
type publication struct {
	ID          string   `json:"id"`
	Field       string   `json:"field"`
	Tenant      string   `json:"tenant,omitempty"`
	DeliveryIDs []string `json:"deliveryIds"`
	// Deliveries is set by --wait.
	Deliveries []*historyv1.Delivery `json:"deliveries,omitempty"`
}

func newPublishCommand(s *session) *cobra.Command {
	var opts publishOptions
	cmd := &cobra.Command{
		Use:   "publish FIELD",
		Short: "Publish an event",
		Long: `Publish an event. Its payload is any JSON value, from -d, -f or standard input.
Receivers get it as written, less a byte-order mark and surrounding white space.`,
		Example: `  # Publish, and see what each receiver answers
  kubectl entrega publish order.created -d '{"id": 42}' --wait

  # Publish a file to one tenant's endpoints
  kubectl entrega publish order.created -f order.json --tenant acme

  # Publish from a pipe, in a way that is safe to repeat
  jq .order cart.json | kubectl entrega publish order.paid --idempotency-key 42`,
		Args:              takes(1, 1),
		ValidArgsFunction: s.completeOne(s.eventNames),
		RunE:              s.online(func(ctx context.Context, args []string) error { return s.publish(ctx, args[0], opts) }),
	}
	flags := cmd.Flags()
	flags.VarP(&opts.data, "data", "d", "The payload, as `JSON`")
	flags.VarP(&opts.file, "filename", "f", "Read the payload from a `file`; - is standard input")
	flags.Var(&opts.tenant, "tenant", "Publish to this tenant's endpoints")
	flags.Var(&opts.idempotencyKey, "idempotency-key", "Make a repeat return the first event")
	flags.StringArrayVar(&opts.tags, "tag", nil, "A tag by which search finds the event; repeatable")
	flags.BoolVar(&opts.wait, "wait", false, "Show each delivery's outcome, and fail unless all succeed")
	addTimeoutFlag(cmd, &opts.timeout)
	cobra.CheckErr(cmd.MarkFlagFilename("filename"))
	return cmd
}

func (s *session) publish(ctx context.Context, field string, opts publishOptions) error {
	payload, err := s.payload(ctx, opts)
	if err != nil {
		return err
	}
	event, err := s.client.Publish(ctx, historyv1.WebhookEventSpec{
		Field: field, Tenant: string(opts.tenant), Payload: payload, IdempotencyKey: string(opts.idempotencyKey), Tags: opts.tags,
	})
	if cluster.Transient(err) && opts.idempotencyKey == "" {
		s.log.Hanging("Warning: ", "the event may have been stored. --idempotency-key makes publishing safe to repeat.")
	}
	if err != nil {
		return err
	}

	result := publication{ID: event.Name, Field: field, Tenant: string(opts.tenant), DeliveryIDs: append([]string{}, event.Status.DeliveryIDs...)}
	if s.format == "" {
		s.printPublication(result)
	}
	var waitErr error
	if opts.wait {
		if result.Deliveries, waitErr = s.awaitOutcomes(ctx, result.DeliveryIDs, opts.timeout); waitErr != nil {
			result.Deliveries, waitErr = nil, fmt.Errorf("the event was published, but its outcome is unknown: %w", waitErr)
		}
	}
	err = s.show(result, func() { s.printOutcomes(result.Deliveries) })
	return cmp.Or(err, waitErr, s.judge(result.Deliveries))
}

func (s *session) printPublication(p publication) {
	if len(p.DeliveryIDs) == 0 {
		s.out.Textf("Published %s. No endpoint matched it.", p.ID)
		return
	}
	s.out.Textf("Published %s to %s.", p.ID, display.Count(int64(len(p.DeliveryIDs)), "endpoint", "endpoints"))
}

func (s *session) payload(ctx context.Context, opts publishOptions) (string, error) {
	switch {
	case opts.data != "" && opts.file != "":
		return "", errors.New("give the payload with -d or with -f, not both")
	case strings.HasPrefix(string(opts.data), "@"):
		return "", fmt.Errorf("-d takes the JSON itself; to read a file, use -f %s", opts.data[1:])
	case opts.data != "":
		return readPayload(strings.NewReader(string(opts.data)))
	case opts.file == "" && term.IsTerminal(int(s.in.Fd())):
		return "", errors.New("there is no payload; give it with -d, with -f or on standard input")
	case opts.file == "" || opts.file == "-":
		return awaitPayload(ctx, s.in)
	}
	file, err := os.Open(string(opts.file))
	if err != nil {
		return "", err
	}
	defer file.Close()
	return readPayload(file)
}
