package plugin

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

func newRotateCommand(s *session) *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "rotate-secret NAME",
		Short: "Give an endpoint a new signing secret",
		Long: `Give an endpoint a new generated signing secret, and wait until the operator has
stored it. The old secret also signs for 24 hours, unless it was lost.`,
		Example:           "  kubectl entrega rotate-secret crm",
		Args:              takes(1, 1),
		ValidArgsFunction: s.completeOne(s.endpointNames),
		RunE: s.onEndpoint(func(ctx context.Context, name string) error {
			return s.rotate(ctx, name, time.Now().Add(timeout))
		}),
	}
	addTimeoutFlag(cmd, &timeout)
	return s.findsEndpoint(cmd)
}

func (s *session) rotate(ctx context.Context, name string, deadline time.Time) error {
	obj, err := s.client.Endpoint(ctx, name)
	if err != nil {
		return err
	}
	if own := obj.Spec.SigningSecretName; own != "" {
		advice := fmt.Sprintf("Move its entry %q to %q, and write a new %[1]q. Both sign until you remove %[2]q.",
			endpoint.SecretKey, endpoint.PreviousKey)
		return display.Advise(advice, s.kubectl("edit", "secret", own)).
			For(fmt.Errorf("%s signs with your own Secret %q, which Entrega never changes", name, own))
	}
	wasLost := endpoint.ShowsSecretLost(&obj.Status)
	if err := s.client.RequestRotation(ctx, name, time.Now().UTC().Format(time.RFC3339Nano)); err != nil {
		return err
	}
	// Comparing with the annotation as it stands also accepts a request that has overtaken this one.
	obj, err = s.awaitOperator(ctx, name, "rotated the secret yet; the request stands", deadline, func(obj *entregav1.WebhookEndpoint) bool {
		request := obj.Annotations[endpoint.RotateAnnotation]
		return request != "" && obj.Status.LastRotation == request
	})
	if err != nil {
		return err
	}
	return s.show(obj, func() { s.describeRotation(obj, wasLost) })
}

func (s *session) describeRotation(obj *entregav1.WebhookEndpoint, wasLost bool) {
	const lost = "The old one was lost, so the receiver needs the new one now."
	if key := obj.Status.PublicKey; key != "" {
		overlap := "The old one also signs for 24 hours."
		if wasLost {
			overlap = lost
		}
		s.out.Textf("Rotated the signing key of %s. %s The new public key is:", obj.Name, overlap)
		s.out.Line(key)
		return
	}
	read := s.kubectl("get", "secret", obj.Status.SigningSecretName, "-o", "jsonpath={.data."+endpoint.SecretKey+"}")
	s.out.Advice(display.Advise("Rotated the signing secret of "+obj.Name+". To read the new one, run:", append(read, "|", "base64", "-d")))
	if wasLost {
		s.out.Textf(lost)
		return
	}
	s.out.Textf("The old one also signs webhook-signature for 24 hours. " +
		"A receiver that checks only the Signature-256 header needs the new one now.")
}
