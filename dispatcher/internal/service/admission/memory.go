package service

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

// hold brings a charge to amount.
func (r *Request) hold(ctx context.Context, c *charge, u use, amount int) error {
	return r.grow(ctx, c, u, amount, amount)
}

// grow brings a charge to amount, on its way to final. It goes on only while there is room for all
// that is still to come, and half as much again for the headroom that the pool will then ask for.
// So the request that grew last can always finish, and half-read bodies never all wait for each other.
func (r *Request) grow(ctx context.Context, c *charge, u use, amount, final int) error {
	room := maxChargeBytes - r.charged() + c.amount
	amount, final = min(amount, room), min(final, room)
	next := charge{owner: r.caller.Owner()}
	if next.owner.Member += string(u); next.owner == c.owner {
		next.amount = c.amount
	}
	more := final - next.amount
	if amount < final {
		more += more / 2
	}
	if more > 0 {
		began := time.Now()
		granted := r.s.memory.Acquire(ctx, next.owner, more, memoryWaitTimeout-r.waited)
		if r.waited += time.Since(began); !granted {
			return errNoMemory
		}
		next.amount += more
	}
	if next.owner != c.owner {
		r.release(c, 0)
	}
	*c = next
	r.release(c, amount)
	return nil
}

func (r *Request) charged() int { return r.body.amount + r.work.amount + r.kept.amount }

// release brings a charge down to at most amount.
func (r *Request) release(c *charge, amount int) {
	if c.amount > amount {
		r.s.memory.Release(c.owner, c.amount-amount)
		c.amount = amount
	}
}

// Keep charges bytes that a handler holds until the request ends.
func (r *Request) Keep(ctx context.Context, bytes int) error {
	amount := r.kept.amount + bytes
	// What maxChargeBytes leaves no room for is taken over from the use case, which would release it too early.
	if over := min(r.charged()+bytes-maxChargeBytes, r.work.amount); over > 0 && r.work.owner == r.kept.owner {
		r.work.amount -= over
		r.kept.amount += over
	}
	return r.hold(ctx, &r.kept, forReplies, amount)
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
func (r *Request) ReadBody(ctx context.Context, b Body) (text []byte, err error) {
	if b.Size > int64(b.Limit) {
		return nil, b.tooLarge()
	}
	for {
		final := int(b.Size)
		if b.Size < 0 {
			// The byte past the limit tells a body that is too large.
			if final = b.Limit + 1; len(text) < smallBodyBytes {
				final = min(final, smallBodyBytes)
			}
		}
		size := min(max(2*len(text), firstBufferBytes), final)
		if err := r.grow(ctx, &r.body, bodyUse(final), requestBytes+size*b.Copies, requestBytes+final*b.Copies); err != nil {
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
