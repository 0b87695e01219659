package history

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
)

// maxCallsPerPeriod is far more than the events of one second take.
const maxCallsPerPeriod = 20

// recoverFunc makes or counts one batch of deliveries.
type recoverFunc func(context.Context, historyv1.EndpointRecoverySpec) (historyv1.EndpointRecoveryStatus, error)

// untilFound repeats a call whose search for missed events has run out of time before it found one. The server goes on where it stopped.
func (call recoverFunc) untilFound(ctx context.Context, spec historyv1.EndpointRecoverySpec) (historyv1.EndpointRecoveryStatus, error) {
	for {
		if status, err := call(ctx, spec); err != nil || status.Created > 0 || !status.HasMore {
			return status, err
		}
	}
}

// recoveryPlan is a period, cut into parts that one call each can recover.
//
// Repeating one call until it has no more would not do. A dry run could not count past one batch, and
// a receiver that fails the oldest batch again would be sent that batch for ever.
type recoveryPlan struct {
	periods []historyv1.EndpointRecoverySpec
	total   int64
	// inexact is true if a single second has more than a batch, so that total is a lower bound.
	inexact bool
	// since and waiting are what the server has said of the whole period.
	since   metav1.Time
	waiting int64
}

// planRecovery halves the period for as long as a dry run finds more than a batch in it.
func planRecovery(ctx context.Context, call recoverFunc, spec historyv1.EndpointRecoverySpec, now time.Time) (recoveryPlan, error) {
	spec.DryRun = true
	count, err := call.untilFound(ctx, spec)
	plan := recoveryPlan{since: count.Since, waiting: count.Waiting}
	if err != nil || count.Created == 0 {
		return plan, err
	}
	end := now
	if spec.Until != nil {
		end = spec.Until.Time
	}
	middle := metav1.NewTime(spec.Since.Add(end.Sub(spec.Since.Time) / 2).Truncate(time.Second))
	if spec.Since.IsZero() {
		// The early part is then the deliveries that were made before the outage, and failed in it.
		middle = count.Since
	}
	if !count.HasMore || !middle.After(spec.Since.Time) || !middle.Time.Before(end) {
		spec.DryRun = false
		plan.periods, plan.total, plan.inexact = []historyv1.EndpointRecoverySpec{spec}, int64(count.Created), count.HasMore
		return plan, nil
	}

	early, late := spec, spec
	early.Until, late.Since = &middle, middle
	for _, half := range []historyv1.EndpointRecoverySpec{early, late} {
		part, err := planRecovery(ctx, call, half, now)
		if err != nil {
			return recoveryPlan{}, err
		}
		plan.periods, plan.total, plan.inexact = append(plan.periods, part.periods...), plan.total+part.total, plan.inexact || part.inexact
	}
	return plan, nil
}

// run recovers the periods, oldest first, and returns how many deliveries it made even if it fails. It calls progress
// at the start and after each batch, with the id of a batch that has one.
func (p recoveryPlan) run(ctx context.Context, call recoverFunc, progress func(done int64, id string)) (int64, error) {
	var done int64
	progress(done, "")
	for _, period := range p.periods {
		for calls, more := 0, true; more; calls++ {
			if calls == maxCallsPerPeriod {
				return done, errors.New("there is no end to what needs recovering; if the new deliveries fail, mend the receiver first")
			}
			batch, err := call.untilFound(ctx, period)
			if err != nil {
				return done, err
			}
			done, more = done+int64(batch.Created), batch.HasMore
			progress(done, batch.ID)
		}
	}
	return done, nil
}
