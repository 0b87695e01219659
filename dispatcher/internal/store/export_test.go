package store

import (
	"context"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// IndexAll moves a namespace's marks to its head, however little lies above them.
func (s *Store) IndexAll(ctx context.Context, namespace string) error {
	n, err := s.Expander.Expand(ctx, webhook.Scope{Namespace: namespace})
	if err != nil {
		return err
	}
	return s.Expander.Index(ctx, n, 1)
}

// EraseEvent takes the erasure of an event through both of its steps.
func (s *Store) EraseEvent(ctx context.Context, namespace, id string) error {
	erasure, err := s.Eraser.BeginEventErasure(ctx, namespace, id)
	if err != nil {
		return err
	}
	return s.Eraser.RunErasure(ctx, erasure)
}
