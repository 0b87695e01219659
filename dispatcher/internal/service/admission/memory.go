package admission

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// memoryBytes is what all requests and replies share.
	memoryBytes = 40 << 20
	// maxChargeBytes is the most that one request is charged. A caller who is alone is admitted that much,
	// so the largest payload can be read, and two such requests never fit at once.
	maxChargeBytes = memoryBytes * 2 / 3
	// memoryWaitTimeout is for all of one request's waits together.
	memoryWaitTimeout = time.Second
	// requestBytes is what any request takes: its goroutine, its headers and a small reply.
	requestBytes = 16 << 10

	firstBufferBytes = 32 << 10
	smallBodyBytes   = 128 << 10
	mediumBodyBytes  = 2 << 20
)

// use divides one caller's share, so that its large bodies and slow replies leave room for its small bodies.
type use string

const (
	forSmallBodies  use = ""
	forMediumBodies use = " (medium bodies)"
	forLargeBodies  use = " (large bodies)"
	forDeliveries   use = " (deliveries)"
	forReplies      use = " (replies)"
)

func bodyUse(size int) use {
	switch {
	case size == 0:
		return forReplies
	case size <= smallBodyBytes:
		return forSmallBodies
	case size <= mediumBodyBytes:
		return forMediumBodies
	default:
		return forLargeBodies
	}
}

// charge is memory that a request holds.
type charge struct {
	owner  fair.Owner
	amount int
}

var errNoMemory = webhook.Errorf(webhook.Unavailable,
	"this caller's large requests and unread replies fill its share of the %d MiB for requests; make fewer at once", memoryBytes>>20)

// Memory is the part of the shared memory that one request holds.
type Memory struct {
	pool  *fair.Pool
	owner fair.Owner
	// body is the request itself, work what its use case holds, and kept what its handler has copied.
	body, work, kept charge
	// waited is how long the request has waited for memory.
	waited time.Duration
}

// HoldForReply sets what the use case holds, for a reply.
func (m *Memory) HoldForReply(ctx context.Context, bytes int) error {
	return m.hold(ctx, &m.work, forReplies, bytes)
}

// HoldForDeliveries sets what the use case holds, for the deliveries that it makes.
func (m *Memory) HoldForDeliveries(ctx context.Context, bytes int) error {
	return m.hold(ctx, &m.work, forDeliveries, bytes)
}

// HoldForReceipts sets what is held until the request ends, for the receipts of a batch.
func (m *Memory) HoldForReceipts(ctx context.Context, bytes int) error {
	return m.hold(ctx, &m.kept, forDeliveries, bytes)
}

// HoldBody charges a body that has been read already, in place of ReadBody.
func (m *Memory) HoldBody(ctx context.Context, bytes int) error {
	return m.hold(ctx, &m.body, bodyUse(bytes), bytes)
}

// Shrink brings what the use case holds down to at most bytes.
func (m *Memory) Shrink(bytes int) { m.release(&m.work, bytes) }

// Idle releases the body and what the use case holds, and lets the request wait for memory afresh.
func (m *Memory) Idle() {
	m.release(&m.body, 0)
	m.release(&m.work, 0)
	m.waited = 0
}

// hold brings a charge to amount.
func (m *Memory) hold(ctx context.Context, c *charge, u use, amount int) error {
	return m.grow(ctx, c, u, amount, amount)
}

// grow brings a charge to amount, on its way to final. It goes on only while there is room for all
// that is still to come, and half as much again for the headroom that the pool will then ask for.
// So the request that grew last can always finish, and half-read bodies never all wait for each other.
func (m *Memory) grow(ctx context.Context, c *charge, u use, amount, final int) error {
	room := maxChargeBytes - m.charged() + c.amount
	amount, final = min(amount, room), min(final, room)
	next := charge{owner: m.owner}
	next.owner.Member += string(u)
	if next.owner == c.owner {
		next.amount = c.amount
	}
	more := final - next.amount
	if amount < final {
		more += more / 2
	}
	if more > 0 {
		began := time.Now()
		granted := m.pool.Acquire(ctx, next.owner, more, memoryWaitTimeout-m.waited)
		m.waited += time.Since(began)
		if !granted {
			return errNoMemory
		}
		next.amount += more
	}
	if next.owner != c.owner {
		m.release(c, 0)
	}
	*c = next
	m.release(c, amount)
	return nil
}

func (m *Memory) charged() int { return m.body.amount + m.work.amount + m.kept.amount }

// release brings a charge down to at most amount.
func (m *Memory) release(c *charge, amount int) {
	if c.amount > amount {
		m.pool.Release(c.owner, c.amount-amount)
		c.amount = amount
	}
}

// Keep charges bytes that a handler holds until the request ends.
func (m *Memory) Keep(ctx context.Context, bytes int) error {
	amount := m.kept.amount + bytes
	// Bytes beyond maxChargeBytes are moved from the use case's charge, which would otherwise be released too early.
	if over := min(m.charged()+bytes-maxChargeBytes, m.work.amount); over > 0 && m.work.owner == m.kept.owner {
		m.work.amount -= over
		m.kept.amount += over
	}
	return m.hold(ctx, &m.kept, forReplies, amount)
}

// Body describes a request's body.
type Body struct {
	Reader io.Reader
	// Size is negative if it is not known.
	Size  int64
	Limit int
	// LimitName completes "the body is over".
	LimitName string
	// Copies is how many times over the handler holds the body's bytes.
	Copies int
}

// ReadBody charges the request to its caller, and then the body as it arrives. Every request calls it once.
func (m *Memory) ReadBody(ctx context.Context, b Body) (text []byte, err error) {
	if b.Size > int64(b.Limit) {
		return nil, b.tooLarge()
	}
	for {
		final := int(b.Size)
		if b.Size < 0 {
			// The byte past the limit tells a body that is too large.
			final = b.Limit + 1
			if len(text) < smallBodyBytes {
				final = min(final, smallBodyBytes)
			}
		}
		size := min(max(2*len(text), firstBufferBytes), final)
		if err := m.grow(ctx, &m.body, bodyUse(final), requestBytes+size*b.Copies, requestBytes+final*b.Copies); err != nil {
			return nil, err
		}
		text, err = fill(b.Reader, append(make([]byte, 0, size), text...))
		switch {
		case len(text) > b.Limit:
			return nil, b.tooLarge()
		case int64(len(text)) == b.Size:
			return text, nil
		case b.Size < 0 && errors.Is(err, io.EOF):
			// A lane keeps the payload, and so its whole buffer, but is charged for its length.
			return append(make([]byte, 0, len(text)), text...), nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, webhook.Errorf(webhook.Malformed, "the body did not arrive in time")
		case err != nil:
			return nil, webhook.Errorf(webhook.Malformed, "the body is truncated: the connection ended before it did")
		}
	}
}

func (b *Body) tooLarge() error {
	return webhook.Errorf(webhook.TooLarge, "the body is over %s", b.LimitName)
}

// fill reads until the buffer is full. Unlike io.ReadFull it tells the end of a body from a broken connection.
func fill(from io.Reader, buffer []byte) (_ []byte, err error) {
	for len(buffer) < cap(buffer) && err == nil {
		var n int
		n, err = from.Read(buffer[len(buffer):cap(buffer)])
		buffer = buffer[:len(buffer)+n]
	}
	return buffer, err
}
