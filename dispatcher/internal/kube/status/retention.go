package status

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/entrega-dev/entrega/dispatcher/internal/kube/watch"
	"github.com/entrega-dev/entrega/internal/sleep"
	"github.com/entrega-dev/entrega/internal/webhooksettings"
)

const (
	retentionPassEvery    = 250 * time.Millisecond
	retentionPauseOnError = 10 * time.Second
)

// RetentionReporter writes the installation's retention into the status of each WebhookSettings. Only the dispatcher
// has that flag, and the operator judges a namespace's period by it.
type RetentionReporter struct {
	Settings *webhooksettings.Index
	Client   client.Client

	// reported has the objects that have shown this replica's value. It does not write that over another replica's, so
	// in a rollout that changes the flag the one that started last has the last word.
	reported map[types.UID]bool
}

// Run makes passes until ctx ends.
func (r *RetentionReporter) Run(ctx context.Context) {
	for pause := time.Duration(0); sleep.For(ctx, pause); {
		pause = retentionPassEvery
		if !r.pass(ctx) {
			pause = retentionPauseOnError
		}
	}
}

func (r *RetentionReporter) pass(ctx context.Context) (ok bool) {
	own, reported := r.Settings.Installation.Retention, map[types.UID]bool{}
	ok = true
	for _, v := range r.Settings.Verdicts() {
		if shown := v.Object.Status.MaxRetention; shown != nil && (shown.Duration == own || r.reported[v.Object.UID]) {
			reported[v.Object.UID] = true
			continue
		}
		after := v.Object.DeepCopy()
		after.Status.MaxRetention = &metav1.Duration{Duration: own}
		writing, cancel := context.WithTimeout(ctx, watch.RequestTimeout)
		_, err := Patch(writing, r.Client, v.Object, after)
		cancel()
		if err != nil && ctx.Err() == nil {
			ok = false
			logr.FromContextOrDiscard(ctx).Error(err, "Cannot write the status of a WebhookSettings; trying again", "namespace", after.Namespace)
		}
	}
	r.reported = reported
	return ok
}
