package endpoints

import (
	"context"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/internal/signature"
)

// Layout is a signature with its preset and every default filled in.
type Layout = signature.Spec

// Signatures returns those that an endpoint is sent beside Entrega's own, whether they are its own or defaults.
func (s *Service) Signatures(ctx context.Context, r *admission.Request, ref Ref) ([]Layout, error) {
	e, err := s.Find(ctx, r, auth.Read, ref)
	if err != nil {
		return nil, err
	}
	return s.Settings.Of(e.Namespace).Defaults.SignatureLayouts(e.Spec()), nil
}
