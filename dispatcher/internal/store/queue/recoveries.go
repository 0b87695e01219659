package queue

import (
	"context"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// RecoveryProgress is where a recovery's own deliveries stand. It leaves out those that a postponed filter has
// dropped, and those that erasure or retention has removed.
type RecoveryProgress struct{ Pending, Succeeded, Failed int }

// Created counts them all.
func (p RecoveryProgress) Created() int { return p.Pending + p.Succeeded + p.Failed }

// RecoveryProgress counts the deliveries of one of an endpoint's recoveries, or returns NotFound.
func (s *Copier) RecoveryProgress(ctx context.Context, ep *webhook.Endpoint, id string) (RecoveryProgress, error) {
	search := s.db.Search(ctx, webhook.Scope{Namespace: ep.Namespace, Tenant: ep.Tenant})
	steps, err := recoverySteps(search, ep.ID, id)
	if err != nil {
		return RecoveryProgress{}, database.Unavailable(err)
	}
	if len(steps) == 0 {
		return RecoveryProgress{}, webhook.Errorf(webhook.NotFound, "recovery %q not found", id)
	}
	counts := map[schema.Status]int{}
	err = search.Run(schema.Map(steps, func(step *schema.RecoveryStep) database.Statement { return s.db.SQL.CountCopies(step.Copies, counts) })...)
	return RecoveryProgress{
		Pending: counts[0], Succeeded: counts[schema.Succeeded], Failed: counts[schema.Failed] + counts[schema.Cancelled],
	}, database.Unavailable(err)
}

// recoverySteps returns none for an id that is not one of the endpoint's recoveries.
func recoverySteps(search *reader.Search, endpointID, text string) (steps []schema.RecoveryStep, err error) {
	id, valid := webhook.ParseID(webhook.RecoveryPrefix, text)
	if !valid {
		return nil, nil
	}
	e, _, err := search.Endpoint(endpointID)
	if err != nil {
		return nil, err
	}
	position := search.DB.Codec.Position(webhook.RecoveryPrefix, id)
	err = search.Run(search.SQL.RecoverySteps(e.Number, position, &steps))
	// After a restore, another recovery may have the position.
	if len(steps) > 0 && search.DB.Codec.ID(webhook.RecoveryPrefix, position, steps[0].MadeAt) != id {
		return nil, err
	}
	return steps, err
}
