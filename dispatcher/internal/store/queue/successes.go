package queue

import (
	"context"
	"errors"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/writer"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// CountStoredSuccesses counts, from its history, the successes of an endpoint that is older than the store's count of
// them. An endpoint whose history is too long to search at once, or is still being converted, is taken as established:
// that can only delay a disable, where the opposite mistake would fail deliveries.
func (s *Queue) CountStoredSuccesses(ctx context.Context, ep *webhook.Endpoint) error {
	page, err := s.history.Deliveries(ctx, history.DeliveryQuery{
		Scope: webhook.Scope{Namespace: ep.Namespace}, EndpointID: ep.ID, Status: webhook.Succeeded, Limit: webhook.EstablishedAfter,
	})
	stored := len(page.Items)
	if errors.Is(err, reader.ErrConverting) || err == nil && page.HasMore {
		stored = webhook.EstablishedAfter
	} else if err != nil {
		return err
	}
	return s.writer.Edit(ctx, &ep.EndpointLifecycle, func(_ *writer.Txn, row *writer.EndpointRow) error {
		row.CountStoredSuccesses(stored)
		return nil
	})
}
