package endpoints

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/utils/clock"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cli"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cluster"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// operatorRequest runs the commands that ask the operator for a change and wait for it.
type operatorRequest struct {
	conn    *cli.Connection
	streams *cli.Streams
	clock   clock.Clock
	timeout time.Duration
}

// awaitOperator returns an endpoint once it passes a check. On a timeout, the error ends with what has not been done.
func (c *operatorRequest) awaitOperator(
	ctx context.Context, name, what string, deadline time.Time, check func(*entregav1.WebhookEndpoint) bool,
) (obj *entregav1.WebhookEndpoint, err error) {
	done, err := cli.Poll(ctx, c.clock, deadline, func() (_ bool, err error) {
		obj, err = c.conn.Client.Endpoint(ctx, name)
		return err == nil && check(obj), err
	})
	if err == nil && !done {
		err = operatorAdvice("Check that it is running:").For(fmt.Errorf("timed out: the operator has not %s", what))
	}
	return obj, err
}

// announce has the audit trail name the user on the line of the change that follows.
func (c *operatorRequest) announce(ctx context.Context, action string, obj *entregav1.WebhookEndpoint) {
	ctx, cancel := context.WithTimeout(ctx, min(c.timeout/2, 3*time.Second))
	defer cancel()
	// These commands work without the dispatcher. The change still gets its line then, in the plugin's name.
	_ = c.conn.Client.REST().Record(ctx, cluster.Act{Action: action, EndpointID: endpoint.IDOf(obj)})
}

func operatorAdvice(text string) display.Advice {
	return display.Advise(text, []string{"kubectl", "get", "pods", "-n", "entrega-system"})
}

func (c *operatorRequest) reactivateCommand() *cobra.Command {
	finder := &cli.Finder{Conn: c.conn}
	cmd := &cobra.Command{
		Use:   "reactivate NAME",
		Short: "Turn a disabled endpoint back on",
		Long: `Turn a disabled endpoint back on, and wait until the operator has done so. The
failure count starts from 0. Nothing old is sent again by itself.`,
		Example: `  # Turn an endpoint back on, and send what it missed
  kubectl entrega reactivate crm
  kubectl entrega recover crm --since 24h`,
		Args: cli.Takes(1, 1),
		RunE: finder.OnEndpoint(c.reactivate),
	}
	cli.AddTimeoutFlag(cmd, &c.timeout)
	return finder.TakesEndpoint(cmd)
}

func (c *operatorRequest) reactivate(ctx context.Context, name string) error {
	deadline := c.clock.Now().Add(c.timeout)
	// Setting spec.active means nothing until the operator has set it to false for this activation.
	before, err := c.awaitOperator(ctx, name, "finished disabling "+name, deadline, func(obj *entregav1.WebhookEndpoint) bool {
		return !cluster.Inactive(obj) || endpoint.Marked(obj) || endpoint.ReactivationRequested(obj)
	})
	if err != nil {
		return err
	}
	if !cluster.Inactive(before) {
		return c.streams.Show(before, func() { c.streams.Out.Textf("%s is already active.", name) })
	}
	c.announce(ctx, "endpoint.updated", before)
	if err := c.conn.Client.Activate(ctx, name); err != nil {
		return err
	}
	after, err := c.awaitOperator(ctx, name, "reactivated "+name+" yet; the request stands", deadline, func(obj *entregav1.WebhookEndpoint) bool {
		return endpoint.Activation(obj) != endpoint.Activation(before)
	})
	if err != nil {
		return err
	}
	return c.streams.Show(after, func() {
		c.streams.Out.Textf("Reactivated %s.", name)
		c.streams.Out.Advice(display.Advise("Nothing old is sent again by itself. To send what it missed, run:", recoveryCommand(c.conn, c.clock, before)))
	})
}

// recoveryCommand returns the recover command to suggest. Its period begins a day before the endpoint was disabled,
// to cover the failures that led to that.
func recoveryCommand(conn *cli.Connection, clk clock.PassiveClock, obj *entregav1.WebhookEndpoint) []string {
	hours := 24
	if obj.Status.DisabledAt != nil {
		hours += max(0, int(clk.Since(obj.Status.DisabledAt.Time).Hours()))
	}
	return conn.Entrega("recover", obj.Name, "--since", fmt.Sprintf("%dh", hours))
}

func (c *operatorRequest) rotateCommand() *cobra.Command {
	finder := &cli.Finder{Conn: c.conn}
	cmd := &cobra.Command{
		Use:   "rotate-secret NAME",
		Short: "Give an endpoint a new signing secret",
		Long: `Give an endpoint a new generated signing secret, and wait until the operator has
stored it. The old secret also signs for 24 hours, unless it was lost.`,
		Example: "  kubectl entrega rotate-secret crm",
		Args:    cli.Takes(1, 1),
		RunE:    finder.OnEndpoint(c.rotate),
	}
	cli.AddTimeoutFlag(cmd, &c.timeout)
	return finder.TakesEndpoint(cmd)
}

func (c *operatorRequest) rotate(ctx context.Context, name string) error {
	deadline := c.clock.Now().Add(c.timeout)
	obj, err := c.conn.Client.Endpoint(ctx, name)
	if err != nil {
		return err
	}
	if own := obj.Spec.SigningSecretName; own != "" {
		advice := fmt.Sprintf("Move its entry %q to %q, and write a new %[1]q. Both sign until you remove %[2]q.",
			endpoint.SecretKey, endpoint.PreviousKey)
		return display.Advise(advice, c.conn.Kubectl("edit", "secret", own)).
			For(fmt.Errorf("%s signs with your own Secret %q, which Entrega never changes", name, own))
	}
	wasLost := endpoint.ShowsSecretLost(&obj.Status)
	c.announce(ctx, "secret.rotated", obj)
	if err := c.conn.Client.RequestRotation(ctx, name, c.clock.Now().UTC().Format(time.RFC3339Nano)); err != nil {
		return err
	}
	// Comparing with the annotation as it stands also accepts a request that has overtaken this one.
	obj, err = c.awaitOperator(ctx, name, "rotated the secret yet; the request stands", deadline, func(obj *entregav1.WebhookEndpoint) bool {
		request := obj.Annotations[endpoint.RotateAnnotation]
		return request != "" && obj.Status.LastRotation == request
	})
	if err != nil {
		return err
	}
	return c.streams.Show(obj, func() { c.describeRotation(obj, wasLost) })
}

func (c *operatorRequest) describeRotation(obj *entregav1.WebhookEndpoint, wasLost bool) {
	const lost = "The old one was lost, so the receiver needs the new one now."
	if key := obj.Status.PublicKey; key != "" {
		overlap := "The old one also signs for 24 hours."
		if wasLost {
			overlap = lost
		}
		c.streams.Out.Textf("Rotated the signing key of %s. %s The new public key is:", obj.Name, overlap)
		c.streams.Out.Line(key)
		return
	}
	read := c.conn.Kubectl("get", "secret", obj.Status.SigningSecretName, "-o", "jsonpath={.data."+endpoint.SecretKey+"}")
	c.streams.Out.Advice(display.Advise("Rotated the signing secret of "+obj.Name+". To read the new one, run:", append(read, "|", "base64", "-d")))
	if wasLost {
		c.streams.Out.Textf(lost)
		return
	}
	c.streams.Out.Textf("The old one also signs for 24 hours. Give the receiver the new one before then.")
}
