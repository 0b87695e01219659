package plugin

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
}

// planRecovery halves the period for as long as a dry run finds more than a batch in it.
func planRecovery(ctx context.Context, call recoverFunc, spec historyv1.EndpointRecoverySpec, now time.Time) (recoveryPlan, error) {
	spec.DryRun = true
	count, err := call.untilFound(ctx, spec)
	if err != nil || count.Created == 0 {
		return recoveryPlan{}, err
	}
	end := now
	if spec.Until != nil {
		end = spec.Until.Time
	}
	middle := metav1.NewTime(spec.Since.Add(end.Sub(spec.Since.Time) / 2).Truncate(time.Second))
	if !count.HasMore || !middle.After(spec.Since.Time) {
		spec.DryRun = false
		return recoveryPlan{periods: []historyv1.EndpointRecoverySpec{spec}, total: int64(count.Created), inexact: count.HasMore}, nil
	}

	early, late := spec, spec
	early.Until, late.Since = &middle, middle
	var plan recoveryPlan
	for _, half := range []historyv1.EndpointRecoverySpec{early, late} {
		part, err := planRecovery(ctx, call, half, now)
		if err != nil {
			return recoveryPlan{}, err
		}
		plan = recoveryPlan{append(plan.periods, part.periods...), plan.total + part.total, plan.inexact || part.inexact}
	}
	return plan, nil
}

// run recovers the periods, oldest first, and returns how many deliveries it made even if it fails.
func (p recoveryPlan) run(ctx context.Context, call recoverFunc, progress func(done int64)) (int64, error) {
	var done int64
	progress(done)
	for _, period := range p.periods {
		for calls, more := 0, true; more; calls++ {
			if calls == maxCallsPerPeriod {
				return done, errors.New("the recovered deliveries fail as fast as they are made; mend the receiver first")
			}
			batch, err := call.untilFound(ctx, period)
			if err != nil {
				return done, err
			}
			done, more = done+int64(batch.Created), batch.HasMore
			progress(done)
		}
	}
	return done, nil
}
