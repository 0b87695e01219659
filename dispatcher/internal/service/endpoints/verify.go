package endpoints

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"k8s.io/klog/v2"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/check"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
)

const (
	fieldVerification = "entrega.endpoint.verification"
	// firstAnswerWait is how long a create or a patch waits for the answer. A later one still counts.
	firstAnswerWait = 2 * time.Second
	// A tenant's endpoints may be verified again this often, after a burst.
	verificationsPerSecond, verificationBurst = 1, 10
)

// MustVerify reports whether a URL that this write sets has to answer a challenge. A broker could not.
func (a Author) MustVerify(tenant, url string) bool {
	return a.Settings().VerifyURLs && !a.trustsURL && tenant != "" && brokerurl.KindOf(strings.TrimSpace(url)) == ""
}

// trusting returns the author of a write whose URL counts as verified, if that is asked for.
func (a Author) trusting(asked bool) (Author, error) {
	if asked && a.Request.IsTenant() {
		return a, check.Forbidden("verified: only the provider can set this")
	}
	a.trustsURL = asked
	return a, nil
}

// Verification is the result of a challenge.
type Verification struct {
	Verified bool
	// Attempt is nil if the URL needed no challenge.
	Attempt *webhook.Attempt
}

// Verifier sends challenges to tenants' URLs. They bypass the lanes, and so have the bounds of test requests.
type Verifier struct {
	opts  *Options
	find  func(context.Context, *admission.Request, auth.Permission, Ref) (*directory.Entry, error)
	slots testSlots
	rates *auth.Limiter
}

// Verify sends an endpoint a new challenge, unless its URL is verified.
func (v *Verifier) Verify(ctx context.Context, r *admission.Request, ref Ref) (Verification, error) {
	cached, err := v.find(ctx, r, auth.Manage, ref)
	if err != nil {
		return Verification{}, err
	}
	owner := challengeOwner(cached.Namespace, cached.Tenant)
	if wait := v.rates.TakeWithBurst(owner, verificationsPerSecond, verificationBurst, 1, 0); wait > 0 {
		v.opts.Waited("rate_limit", owner, 0, false)
		return Verification{}, &webhook.Error{Kind: webhook.RateLimited, RetryAfter: wait, Message: fmt.Sprintf(
			"over a tenant's limit of %d verifications at once, and then %d a second", verificationBurst, verificationsPerSecond)}
	}
	// Another replica may just have changed the URL.
	e, err := v.opts.Repository.Get(ctx, cached.Namespace, cached.Name)
	switch {
	case err != nil:
		return Verification{}, err
	case e == nil || e.ID != cached.ID:
		return Verification{}, NotFound(cached.ID)
	case !e.Unverified():
		err = checkReady(r, e)
		return Verification{Verified: err == nil}, err
	}
	if err := v.takeSlot(owner); err != nil {
		return Verification{}, err
	}
	defer v.slots.give(owner)
	attempt, verified, err := v.challenge(ctx, e)
	attempt.Error = r.RedactForCaller(attempt.Error)
	return Verification{Verified: verified != nil, Attempt: &attempt}, err
}

func challengeOwner(namespace, tenant string) fair.Owner {
	return fair.Owner{Namespace: namespace, Tenant: tenant, Member: "(verifications)"}
}

func (v *Verifier) takeSlot(owner fair.Owner) error {
	if v.slots.take(owner) {
		return nil
	}
	v.opts.Waited("test_requests", owner, 0, false)
	return webhook.Errorf(webhook.Unavailable,
		"too many URLs are being verified already, and nothing was done: a tenant may have %d, and all share %d", maxTestsPerTenant, maxTests)
}

// challenge makes one request, which no transform or batch shapes. The entry that it returns is nil unless that has verified the URL.
func (v *Verifier) challenge(ctx context.Context, e *directory.Entry) (webhook.Attempt, *directory.Entry, error) {
	now, target, text := v.opts.Clock.Now(), e.Endpoint, rand.Text()
	target.Policy.Timeout = min(target.Policy.Timeout, maxTestTimeout)
	attempt := v.opts.Send(ctx, &target, webhook.Job{
		DeliveryID: webhook.NewID(webhook.DeliveryPrefix, now), EventID: webhook.NewID(webhook.EventPrefix, now),
		Field: fieldVerification, Tenant: e.Tenant, CreatedAt: now, Attempt: 1, Payload: fmt.Appendf(nil, `{"challenge":%q}`, text),
	})
	if !attempt.Succeeded() {
		return attempt, nil, nil
	}
	if !strings.Contains(attempt.ResponseBody, text) {
		attempt.Error = fmt.Sprintf("the challenge is not in the first %d characters of the answer", webhook.MaxResponseChars)
		return attempt, nil, nil
	}
	verified, err := v.opts.Repository.MarkVerified(context.WithoutCancel(ctx), e)
	return attempt, verified, err
}

// firstChallenge is the right to send the challenge that follows a write. It is had before the write, so that no URL is
// set whose challenge then finds no room. Nil stands for a write that needs none.
type firstChallenge struct {
	verifier *Verifier
	owner    fair.Owner
	sent     bool
}

func (v *Verifier) reserve(by Author, tenant, url string) (*firstChallenge, error) {
	if !by.MustVerify(tenant, url) {
		return nil, nil
	}
	owner := challengeOwner(by.Request.Caller.Scope.Namespace, tenant)
	if err := v.takeSlot(owner); err != nil {
		return nil, err
	}
	return &firstChallenge{verifier: v, owner: owner}, nil
}

// release gives the right up if it has not been used.
func (c *firstChallenge) release() {
	if c != nil && !c.sent {
		c.verifier.slots.give(c.owner)
	}
}

// send returns the endpoint as it is after a prompt answer, or else as it was.
func (c *firstChallenge) send(ctx context.Context, e *directory.Entry) *directory.Entry {
	if c == nil || !e.Unverified() {
		return e
	}
	c.sent = true
	result := make(chan *directory.Entry, 1)
	go func() {
		_, verified, err := c.verifier.challenge(context.WithoutCancel(ctx), e)
		c.verifier.slots.give(c.owner)
		if err != nil {
			klog.FromContext(ctx).Error(err, "A URL has answered its challenge, but is not marked as verified", "endpoint", e.ID)
		}
		result <- verified
	}()
	waiting, cancel := context.WithTimeout(ctx, firstAnswerWait)
	defer cancel()
	select {
	case verified := <-result:
		if verified != nil {
			return verified
		}
	case <-waiting.Done():
	}
	return e
}
