package scheduler

import (
	"container/heap"
	"time"
)

const (
	// reserveWindow is how long a lane may draw on a reserve after it has begun to wait, or got an answer.
	reserveWindow = 500 * time.Millisecond
	// creditRefill is how long a reserve's credit takes to fill by itself, while at most half of the reserve is out.
	creditRefill = 2 * time.Second
)

// reserve is a part of a resource that is kept for lanes of one health that have only just got work, or
// have just been answered. The lane whose backlog is youngest goes first.
//
// Such a lane looks like thousands of others that are about to hang, so each grant also uses up credit. A
// grant that is given back restores its credit at once. Otherwise credit refills with time, and the more
// slowly the fuller the reserve is. So the reserveWindow of a crowd that hangs ends before the crowd has taken it all.
type reserve struct {
	health         receiverHealth
	capacity, used int
	credit         float64
	refilled       time.Duration
	candidates     youngestFirst
	// promised was the first candidate at the last look, and keeps its claim until it is served or overtaken.
	promised *claim
}

// newReserves makes one for the lanes that answer and one for the unproven, so that neither kind can crowd the other out.
func newReserves(each int) (all [timingOut]reserve) {
	for health := range timingOut {
		all[health] = reserve{health: health, capacity: each, refilled: uptime()}
		all[health].credit = all[health].maxCredit()
	}
	return all
}

func (r *reserve) maxCredit() float64 { return float64(max(r.capacity/2, 1)) }

func (r *reserve) add(amount int) {
	r.used += amount
	r.credit = min(r.credit-float64(amount), r.maxCredit())
}

// isFor reports whether the claim qualifies for the reserve, room aside.
func (r *reserve) isFor(c *claim, now time.Duration) bool {
	l := c.lane
	since := l.answeredAt
	if l.inFlight == 0 {
		since = max(since, c.since)
	}
	return l.health == r.health && l.inFlight <= l.provenConcurrency && (now-since < reserveWindow || c == r.promised)
}

// admits refills the credit, and reports whether the claim can be served now. A lane with an old backlog, whose
// answers may be slow, gets nothing of the last eighth.
func (r *reserve) admits(c *claim) bool {
	now, limit := uptime(), r.capacity
	room := min(float64(max(r.capacity-r.used, 0))/r.maxCredit(), 1)
	r.credit = min(r.credit+room*room*r.maxCredit()*float64(now-r.refilled)/float64(creditRefill), r.maxCredit())
	r.refilled = now
	if c.since-c.lane.busySince >= reserveWindow {
		limit -= limit / 8
	}
	return r.credit > 0 && r.used < limit && r.isFor(c, now)
}

// nominate makes the claim a candidate if it qualifies, and reports whether it is one.
func (r *reserve) nominate(c *claim) bool {
	if c.reserve != r && r.isFor(c, uptime()) {
		c.leaveReserve()
		c.reserve, c.busySince = r, c.lane.busySince
		heap.Push(&r.candidates, c)
	}
	return c.reserve == r
}

func (c *claim) leaveReserve() {
	if c.reserve != nil {
		heap.Remove(&c.reserve.candidates, c.index)
		if c.reserve.promised == c {
			c.reserve.promised = nil
		}
		c.reserve = nil
	}
}

// next returns the candidate to serve now, or nil.
func (r *reserve) next() *claim {
	for len(r.candidates) > 0 {
		c := r.candidates[0]
		if r.admits(c) {
			return c
		}
		if r.isFor(c, r.refilled) {
			r.promised = c
			break
		}
		c.leaveReserve()
	}
	return nil
}

type youngestFirst []*claim

func (h youngestFirst) Len() int           { return len(h) }
func (h youngestFirst) Less(i, j int) bool { return h[i].busySince > h[j].busySince }

func (h youngestFirst) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *youngestFirst) Push(item any) {
	c := item.(*claim)
	c.index, *h = len(*h), append(*h, c)
}

func (h *youngestFirst) Pop() any {
	last := len(*h) - 1
	c := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return c
}
