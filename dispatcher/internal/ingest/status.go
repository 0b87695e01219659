package ingest

import (
	"context"
	"net/url"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
	"github.com/entrega-dev/entrega/internal/sleep"
)

const (
	reportEvery = time.Second
	// figuresEvery spaces the writes that healthy traffic alone causes.
	figuresEvery  = 30 * time.Second
	reportTimeout = 5 * time.Second
)

func (r *reader) reportUntilStopped() {
	var figuresAt time.Time
	logThrottle := rate.Sometimes{Interval: time.Minute}
	for stopped := false; !stopped; {
		sleep.For(r.ctx, reportEvery)
		stopped = r.ctx.Err() != nil
		if err := r.report(&figuresAt); err != nil {
			logThrottle.Do(func() { r.log.Error(err, "Cannot write a source's status; trying again") })
		}
	}
}

// report writes under an optimistic lock, since it adds to the count of rejected messages.
func (r *reader) report(figuresAt *time.Time) error {
	r.mu.Lock()
	base, p := r.object, r.progress
	r.mu.Unlock()
	if p.ready.Reason == "" {
		return nil
	}
	obj, now := base.DeepCopy(), r.opts.Clock.Now()
	status := &obj.Status
	if u, err := url.Parse(obj.Spec.URL); err == nil {
		status.Host = u.Host
	}
	p.ready.LastTransitionTime = metav1.NewTime(now)
	meta.SetStatusCondition(&status.Conditions, p.ready)
	status.ObservedGeneration, status.Rejected = p.ready.ObservedGeneration, status.Rejected+p.rejected
	urgent := !equality.Semantic.DeepEqual(status, &base.Status)
	status.Backlog, status.BacklogUnknown = max(p.backlog, 0), p.backlog == broker.UnknownBacklog
	if at := p.lastEventAt.Truncate(time.Second); !at.IsZero() && (status.LastEventAt == nil || at.After(status.LastEventAt.Time)) {
		status.LastEventAt = &metav1.Time{Time: at}
	}
	if !urgent && (now.Sub(*figuresAt) < figuresEvery || equality.Semantic.DeepEqual(status, &base.Status)) {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.ctx), reportTimeout)
	defer cancel()
	if written, err := r.opts.WriteStatus(ctx, base, obj); !written {
		return err
	}
	r.note(func(unreported *progress) { unreported.rejected -= p.rejected })
	if !urgent {
		*figuresAt = now
	}
	return nil
}
