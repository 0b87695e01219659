package scheduler

import (
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
)

// verdict says whether a lane may have more of a resource now, and if not, which limit is in its way.
type verdict uint8

const (
	admitted verdict = iota
	// noRoom applies to every lane alike. The limits after it depend on the lane's owner or its receiver's health.
	noRoom
	overShare
	tooManyUnproven
	tooManyTimingOut
	verdicts
)

// maxSkipped is how many waiting lanes one release may pass over, to reach one that it has made room for.
const maxSkipped = 4

// charge is an amount that a lane has taken, with all that is needed to give it back.
type charge struct {
	owner  *fair.Owner
	amount int
	health receiverHealth
	// reserve is nil unless the amount came from one.
	reserve *reserve
}

// claim is one lane's place among those that wait for one resource.
type claim struct {
	lane *lane
	// amount is what the lane waits for, or 0 if it does not wait.
	amount int
	since  time.Duration
	// queued says, for each verdict, whether its queue has the claim. It stays in each until its turn comes, even if the lane has been served another way.
	queued [verdicts]bool
	// reserve is nil unless the claim is among its candidates, at index. busySince is the lane's, as it was then.
	reserve   *reserve
	index     int
	busySince time.Duration
}

// resource divides request slots or memory among the lanes.
//
// Fair shares alone cannot protect a receiver that answers, since every one that hangs may have a tenant
// of its own. So lanes that are not known to answer also share a smaller capacity, those that time out
// have a smaller one still, and reserves are kept beside all three.
type resource struct {
	name    string
	observe fair.Observer
	// grant hands a waiting lane what it has been charged.
	grant func(*lane, charge)
	// open is false while the resource must not be handed out, except from a reserve.
	open func() bool

	// limit caps all but the reserves.
	limit           int
	all, unanswered *fair.Shares
	timingOut       int
	timingOutLimit  int
	// largest caps the amount that admission looks at, so that a larger one does not wait for ever.
	largest int
	// soleTenantLimit replaces the fair share of a tenant that is the only holder, but only for the first slot of a lane that answers.
	soleTenantLimit int

	reserves [timingOut]reserve
	waiting  [verdicts]fair.Queue[*claim]
	// serving keeps a grant from starting a second round of grants.
	serving bool
}

func (r *resource) used() int {
	return r.all.Used() + r.reserves[unproven].used + r.reserves[answering].used
}

func (r *resource) hasCandidates() bool {
	return len(r.reserves[unproven].candidates)+len(r.reserves[answering].candidates) > 0
}

func (r *resource) admissionVerdict(l *lane, amount int) verdict {
	amount = min(amount, r.largest)
	used := r.all.Used()
	switch {
	case used+amount > r.limit || !r.open():
		return noRoom
	case l.health == timingOut && r.timingOut+amount > r.timingOutLimit,
		l.health == timingOut && !r.unanswered.Admits(*l.owner, amount):
		return tooManyTimingOut
	case l.health == unproven && !r.unanswered.Admits(*l.owner, amount):
		return tooManyUnproven
	case r.all.Admits(*l.owner, amount),
		l.health == answering && l.inFlight == 0 && used < r.soleTenantLimit && r.all.Held(*l.owner)[1] == used:
		return admitted
	default:
		return overShare
	}
}

// take charges a lane, admitted or not.
func (r *resource) take(l *lane, amount int, from *reserve) charge {
	c := charge{owner: l.owner, amount: amount, health: l.health, reserve: from}
	r.add(c, amount)
	return c
}

func (r *resource) give(c charge) { r.add(c, -c.amount) }

func (r *resource) add(c charge, amount int) {
	switch {
	case amount == 0:
	case c.reserve != nil:
		c.reserve.add(amount)
	default:
		r.all.Take(*c.owner, amount)
		if c.health != answering {
			r.unanswered.Take(*c.owner, amount)
		}
		if c.health == timingOut {
			r.timingOut += amount
		}
	}
}

// acquire charges the claim's lane now, or else has it wait. A lane that holds some already and is
// past a share does not queue, since its own release will wake it.
func (r *resource) acquire(c *claim, amount int, holding bool) (charge, bool) {
	l := c.lane
	why := r.admissionVerdict(l, amount)
	if why != admitted && c.amount == 0 {
		c.since = uptime()
	}
	var spare *reserve
	if why != admitted && l.health != timingOut {
		spare = &r.reserves[l.health]
	}
	if why == admitted || spare != nil && len(spare.candidates) == 0 && spare.admits(c) {
		r.endWait(c)
		return r.take(l, amount, spare), true
	}
	c.amount = amount
	if why == noRoom || !holding {
		r.enqueue(c, why)
	}
	if spare != nil && spare.nominate(c) {
		l.s.pacer.arm()
	}
	return charge{}, false
}

func (r *resource) enqueue(c *claim, why verdict) {
	if !c.queued[why] {
		c.queued[why] = true
		r.waiting[why].Push(*c.lane.owner, 1, c)
	}
}

func (r *resource) endWait(c *claim) {
	if c.amount == 0 {
		return
	}
	c.withdraw()
	if r.observe != nil {
		r.observe(r.name, *c.lane.owner, uptime()-c.since, true)
	}
}

// withdraw ends the wait of a lane that no longer has anything to send.
func (c *claim) withdraw() {
	c.amount = 0
	c.leaveReserve()
}

// serve hands what is free to the waiting lanes. released is the owner that has just freed some, or nil.
func (r *resource) serve(released *fair.Owner) {
	if r.serving {
		return
	}
	r.serving = true
	for i := range r.reserves {
		spare := &r.reserves[i]
		for c := spare.next(); c != nil; c = spare.next() {
			r.hand(c, spare)
		}
	}
	for again := true; again; {
		again = false
		for why := overShare; why < verdicts; why++ {
			again = r.readmit(why, released) || again
		}
		again = r.takeTurns() && again
	}
	r.serving = false
}

// hand ends a wait, and gives the lane what it waited for. from is nil unless a reserve pays.
func (r *resource) hand(c *claim, from *reserve) {
	amount := c.amount
	r.endWait(c)
	r.grant(c.lane, r.take(c.lane, amount, from))
}

// takeTurns serves the lanes that wait only for room, in fair order. It reports false if the room ran out first.
func (r *resource) takeTurns() bool {
	for {
		c, why, ok := r.first(noRoom)
		if !ok || why == noRoom {
			return !ok
		}
		r.pop(noRoom)
		if why == admitted {
			r.hand(c, nil)
		} else {
			r.enqueue(c, why)
		}
	}
}

// readmit lets one lane that was past a limit wait for its turn again, and reports whether there was one.
func (r *resource) readmit(limit verdict, released *fair.Owner) bool {
	for range maxSkipped {
		c, why, ok := r.first(limit)
		if !ok || why == noRoom {
			return false
		}
		if why == limit && !r.roomBehind(c, limit, released) {
			return false
		}
		r.pop(limit)
		if why == admitted {
			r.enqueue(c, noRoom)
			return true
		}
		r.enqueue(c, why)
	}
	return false
}

// roomBehind reports whether the tenant that has released has room, though the first in the queue has none.
func (r *resource) roomBehind(first *claim, limit verdict, released *fair.Owner) bool {
	if released == nil || limit == tooManyTimingOut && r.timingOut >= r.timingOutLimit {
		return false
	}
	shares := r.unanswered
	if limit == overShare {
		shares = r.all
	}
	return shares.Admits(fair.Owner{Namespace: released.Namespace, Tenant: released.Tenant}, min(first.amount, r.largest))
}

// first returns the claim whose turn it is in a queue, with its verdict. It drops the claims that no longer wait.
func (r *resource) first(in verdict) (*claim, verdict, bool) {
	queue := &r.waiting[in]
	for c, ok := queue.Peek(); ok; c, ok = queue.Peek() {
		if c.amount > 0 {
			return c, r.admissionVerdict(c.lane, c.amount), true
		}
		r.pop(in)
	}
	return nil, admitted, false
}

func (r *resource) pop(from verdict) {
	c, _ := r.waiting[from].Pop()
	c.queued[from] = false
}
