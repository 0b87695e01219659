package history

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/utils/clock"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cli"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cluster"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
)

type publishOptions struct {
	data, file             cli.Word
	tenant, idempotencyKey cli.Word
	tags                   []string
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

func newPublishCommand(conn *cli.Connection, streams *cli.Streams, clk clock.Clock) *cobra.Command {
	c := &sendCommand{conn: conn, streams: streams, clock: clk}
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
		Args:              cli.Takes(1, 1),
		ValidArgsFunction: c.conn.CompleteOne(c.conn.EventNames),
		RunE:              c.conn.Online(func(ctx context.Context, args []string) error { return c.publish(ctx, args[0], opts) }),
	}
	flags := cmd.Flags()
	flags.VarP(&opts.data, "data", "d", "The payload, as `JSON`")
	flags.VarP(&opts.file, "filename", "f", "Read the payload from a `file`; - is standard input")
	flags.Var(&opts.tenant, "tenant", "Publish to this tenant's endpoints")
	flags.Var(&opts.idempotencyKey, "idempotency-key", "Make a repeat return the first event")
	flags.StringArrayVar(&opts.tags, "tag", nil, "A tag by which search finds the event; repeatable")
	flags.BoolVar(&c.wait, "wait", false, "Show each delivery's outcome, and fail unless all succeed")
	cli.AddTimeoutFlag(cmd, &c.timeout)
	cobra.CheckErr(cmd.MarkFlagFilename("filename"))
	return cmd
}

func (c *sendCommand) publish(ctx context.Context, field string, opts publishOptions) error {
	payload, err := opts.payload(ctx, c.streams.In)
	if err != nil {
		return err
	}
	event, err := c.conn.Client.History().Publish(ctx, historyv1.WebhookEventSpec{
		Field: field, Tenant: string(opts.tenant), Payload: payload, IdempotencyKey: string(opts.idempotencyKey), Tags: opts.tags,
	})
	if cluster.Transient(err) && opts.idempotencyKey == "" {
		c.streams.Warnf("the event may have been stored. --idempotency-key makes publishing safe to repeat.")
	}
	if err != nil {
		return err
	}

	result := publication{ID: event.Name, Field: field, Tenant: string(opts.tenant), DeliveryIDs: append([]string{}, event.Status.DeliveryIDs...)}
	if c.streams.Format == "" {
		printPublication(c.streams.Out, result)
	}
	var waitErr error
	if c.wait {
		if result.Deliveries, waitErr = c.awaitOutcomes(ctx, result.DeliveryIDs); waitErr != nil {
			result.Deliveries, waitErr = nil, fmt.Errorf("the event was published, but its outcome is unknown: %w", waitErr)
		}
	}
	err = c.streams.Show(result, func() { c.printOutcomes(result.Deliveries) })
	return cmp.Or(err, waitErr, c.requireSuccess(result.Deliveries))
}

func printPublication(out *display.Printer, p publication) {
	if len(p.DeliveryIDs) == 0 {
		out.Textf("Published %s. No endpoint matched it.", p.ID)
		return
	}
	out.Textf("Published %s to %s.", p.ID, display.Count(len(p.DeliveryIDs), "endpoint", "endpoints"))
}

func (opts publishOptions) payload(ctx context.Context, stdin *os.File) (string, error) {
	switch {
	case opts.data != "" && opts.file != "":
		return "", errors.New("give the payload with -d or with -f, not both")
	case strings.HasPrefix(string(opts.data), "@"):
		return "", fmt.Errorf("-d takes the JSON itself; to read a file, use -f %s", opts.data[1:])
	case opts.data != "":
		return readPayload(strings.NewReader(string(opts.data)))
	case opts.file == "" && term.IsTerminal(int(stdin.Fd())):
		return "", errors.New("there is no payload; give it with -d, with -f or on standard input")
	case opts.file == "" || opts.file == "-":
		return cli.Interruptibly(ctx, func() (string, error) { return readPayload(stdin) })
	}
	file, err := os.Open(string(opts.file))
	if err != nil {
		return "", err
	}
	defer file.Close()
	return readPayload(file)
}

// maxRequestBytes is the most that kube-apiserver accepts, whatever the dispatcher's own limit is.
const maxRequestBytes = 3 << 20

// readPayload returns a JSON value as it was written, without the byte-order mark and the white space
// that editors and shells put around it.
func readPayload(source io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(source, maxRequestBytes+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxRequestBytes {
		return "", errors.New("the payload is too large: the Kubernetes API takes at most 3 MiB")
	}
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if err := checkEncoding(data); err != nil {
		return "", err
	}
	value := bytes.Trim(data, " \t\r\n")
	if len(value) == 0 {
		return "", errors.New("the payload is empty; it must be a JSON value, such as {}")
	}
	err = json.Unmarshal(data, new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return "", fmt.Errorf("the payload is not JSON: %w (%s)", err, position(data, max(int(syntax.Offset)-1, 0)))
	}
	return string(value), err
}

// checkEncoding refuses what is not UTF-8, since encoding the request would replace it silently.
func checkEncoding(data []byte) error {
	// JSON begins with an ASCII character, which has a zero byte in UTF-16.
	if bytes.HasPrefix(data, []byte{0xFF, 0xFE}) || bytes.HasPrefix(data, []byte{0xFE, 0xFF}) ||
		len(data) >= 2 && (data[0] == 0) != (data[1] == 0) {
		return errors.New("the payload is UTF-16, as Windows PowerShell writes it; save it as UTF-8")
	}
	for offset := 0; offset < len(data); {
		r, size := utf8.DecodeRune(data[offset:])
		if r == utf8.RuneError && size == 1 {
			return fmt.Errorf("the payload is not UTF-8: it has the byte 0x%02X (%s); save it as UTF-8", data[offset], position(data, offset))
		}
		offset += size
	}
	return nil
}

func position(data []byte, offset int) string {
	before := data[:offset]
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return fmt.Sprintf("line %d, column %d", bytes.Count(before, []byte("\n"))+1, utf8.RuneCount(line)+1)
}
