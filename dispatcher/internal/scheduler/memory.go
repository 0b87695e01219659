package scheduler

import (
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// memoryLimit caps the bytes of the jobs that all lanes hold, queued or in flight.
	memoryLimit   = 32 << 20
	memoryReserve = memoryLimit / 4
	// jobOverhead is roughly what a job takes besides its payload.
	jobOverhead = 416
	// smallJob is a payload that a lane holding nothing may always have.
	smallJob = 4 << 10
	// minSharedPayload is the least that is worth the bookkeeping of sharing.
	minSharedPayload = 512
)

// memory shares the cap on bytes.
type memory struct {
	resource

	// payloads has, by event id, the hold that pays for each payload that lanes may share.
	payloads map[string]*hold
}

// hold is one job's part of the memory. The holds that share a payload form a list, whose first pays for it.
type hold struct {
	charge

	eventID        string
	payload        []byte
	previous, next *hold
}

func newMemory(observe fair.Observer) memory {
	const limit = memoryLimit - memoryReserve
	return memory{payloads: map[string]*hold{}, resource: resource{
		name: "lane_memory", observe: observe, grant: (*lane).grantMemory, open: func() bool { return true },
		limit: limit, all: fair.NewShares(limit), unanswered: fair.NewShares(limit * 2 / 3), timingOutLimit: limit / 2,
		largest: 2 << 20, reserves: newReserves(memoryReserve / 2),
	}}
}

// hold charges a lane for a job, or returns nil. eventID is empty if it is not known yet. Only a lane
// that holds nothing waits, since any other is woken when one of its own jobs ends.
func (m *memory) hold(l *lane, eventID string, payloadSize int) *hold {
	amount, w := payloadSize+jobOverhead, &l.window
	counted := amount
	// A payload that another lane pays for counts as free, but not for a lane that may hang and be left paying for it.
	if l.health == answering && payloadSize >= minSharedPayload && m.payloads[eventID] != nil {
		counted = jobOverhead
	}
	var c charge
	switch first := len(w.held) == 0; {
	case w.granted.amount >= amount:
		c, w.granted = w.granted, charge{}
	case first && payloadSize <= smallJob, m.admissionVerdict(l, counted) == admitted:
		m.endWait(&l.memoryClaim)
		c = m.take(l, amount, nil)
	case first:
		acquired, ok := m.acquire(&l.memoryClaim, amount, false)
		if !ok {
			return nil
		}
		c = acquired
	default:
		return nil
	}
	return &hold{charge: c}
}

// share points a job at the copy of its payload that another lane holds, if one does, and refunds its own.
func (m *memory) share(h *hold, job *webhook.Job) {
	size := len(job.Payload)
	if size < minSharedPayload || size > h.amount {
		return
	}
	payer := m.payloads[job.EventID]
	if payer == nil {
		m.payloads[job.EventID] = h
	} else {
		job.Payload = payer.payload
		m.resize(h, -size)
		h.previous, h.next, payer.next = payer, payer.next, h
		if h.next != nil {
			h.next.previous = h
		}
	}
	h.eventID, h.payload = job.EventID, job.Payload
}

func (m *memory) resize(h *hold, by int) {
	h.amount += by
	m.add(h.charge, by)
}

func (m *memory) release(h *hold) {
	m.give(h.charge)
	if h.next != nil {
		h.next.previous = h.previous
	}
	switch {
	case h.payload == nil:
	case h.previous != nil:
		h.previous.next = h.next
	case h.next != nil:
		m.payloads[h.eventID] = h.next
		m.resize(h.next, len(h.payload))
	default:
		delete(m.payloads, h.eventID)
	}
}

// grantMemory keeps the room for the lane's first job until a load has read it.
func (l *lane) grantMemory(c charge) {
	l.window.returnGrant()
	l.window.granted, l.window.outOfMemory = c, false
	l.advance()
}
