package nats

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
)

const (
	// ackWait is how long what a dead dispatcher had read waits for another.
	ackWait = 10 * time.Second
	// earlierKey is the entry of a durable consumer's metadata that holds its earlierSubjects.
	earlierKey = "entrega.dev/earlier-subjects"
	maxEarlier = 16
)

// durableName has no dot, which a consumer's name cannot have. Kubernetes names have no underscore, so no two are equal.
func durableName(who broker.Subscriber) string {
	name := "entrega_" + who.Namespace + "_" + strings.ReplaceAll(who.Name, ".", "_")
	if len(name) > 200 {
		return fmt.Sprintf("%.160s_%.16x", name, sha256.Sum256([]byte(name)))
	}
	return name
}

// earlierSubject is a subject that the source has read before, and the stream's sequence up to which it has.
type earlierSubject struct {
	Filter   string `json:"filter"`
	Sequence uint64 `json:"sequence"`
}

// earlierSubjects keep a source that starts again under a wider subject from repeating messages whose events, and
// with them their idempotency keys, have expired.
type earlierSubjects []earlierSubject

func earlierSubjectsOf(config *jetstream.ConsumerConfig) (earlier earlierSubjects) {
	_ = json.Unmarshal([]byte(config.Metadata[earlierKey]), &earlier) // Most consumers have no such entry.
	return earlier[max(len(earlier)-maxEarlier, 0):]
}

func (e earlierSubjects) metadata() map[string]string {
	if len(e) == 0 {
		return nil
	}
	encoded, _ := json.Marshal(e) // Its types always encode.
	return map[string]string{earlierKey: string(encoded)}
}

func (e earlierSubjects) include(subject string, sequence uint64) bool {
	for _, earlier := range e {
		if sequence <= earlier.Sequence && covers(earlier.Filter, subject) {
			return true
		}
	}
	return false
}

// findStream returns the only stream that takes the source's subject.
func (c *client) findStream(ctx context.Context) (stream string, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	streams := c.js.StreamNames(ctx, jetstream.WithStreamListSubject(c.server.Name))
	for name := range streams.Name() {
		if stream != "" {
			return "", broker.Refusef(broker.Other, "the subject spans several streams, and a source reads one; make a source for each stream's subjects")
		}
		stream = name
	}
	if stream == "" {
		return "", cmp.Or(streams.Err(), error(jetstream.ErrStreamNotFound))
	}
	return stream, streams.Err()
}

// describeStream returns nil if the user may not ask.
func (c *client) describeStream(ctx context.Context, name string) (*jetstream.StreamConfig, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.mayDescribe, cancel)()
	switch stream, err := c.js.Stream(ctx, name); {
	case err == nil:
		return &stream.CachedInfo().Config, nil
	case c.mayDescribe.Err() != nil:
		return nil, c.alive.Err()
	default:
		return nil, err
	}
}

// openDurable creates the source's consumer, or brings it in line with the source's subject.
func (c *client) openDurable(ctx context.Context, name string) (jetstream.Consumer, error) {
	subject := c.server.Name
	stream, err := c.findStream(ctx)
	if err != nil {
		return nil, err
	}
	settings, err := c.describeStream(ctx, stream)
	if err != nil {
		return nil, err
	}
	if settings != nil && renamesAway(settings.SubjectTransform, subject) {
		return nil, broker.Refusef(broker.Other, "the stream's subject transform stores messages under other subjects, which the source's does not match")
	}
	var earlier earlierSubjects
	existing, err := c.js.Consumer(ctx, stream, name)
	if err == nil {
		earlier, err = c.changeSubject(ctx, existing.CachedInfo(), settings)
	}
	if err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return nil, err
	}
	// Acknowledging "all up to here" would cover messages that a dead dispatcher had read and not committed.
	// MaxAckPending is left to the server, which keeps it within the account's and the stream's limits.
	return c.js.CreateOrUpdateConsumer(ctx, stream, jetstream.ConsumerConfig{
		Durable: name, FilterSubject: subject, AckPolicy: jetstream.AckExplicitPolicy, AckWait: ackWait, Metadata: earlier.metadata(),
	})
}

// renamesAway is true if a stream's transform takes messages of the subject and gives none that match it.
func renamesAway(transform *jetstream.SubjectTransformConfig, subject string) bool {
	return transform != nil && overlaps(cmp.Or(transform.Source, ">"), subject) && !overlaps(filterOf(transform.Destination), subject)
}

// changeSubject deletes a consumer whose position does not hold for the source's subject, because it has passed
// messages that its own subject did not match. It returns what the source has read under other subjects.
func (c *client) changeSubject(ctx context.Context, info *jetstream.ConsumerInfo, stream *jetstream.StreamConfig) (earlierSubjects, error) {
	earlier, old := earlierSubjectsOf(&info.Config), info.Config.FilterSubject
	if old == "" && len(info.Config.FilterSubjects) == 0 {
		old = ">"
	}
	if old == c.server.Name {
		return earlier, nil
	}
	earlier = append(earlier, earlierSubject{old, info.AckFloor.Stream})
	switch {
	case covers(old, c.server.Name):
		return earlier, nil
	case stream == nil:
		return nil, broker.Refusef(broker.Credentials, "to change the subject, the user needs $JS.API.STREAM.INFO and $JS.API.CONSUMER.DELETE")
	case stream.Retention == jetstream.InterestPolicy:
		// Such a stream would drop the consumer's unread messages with it. It owes the consumer no older ones.
		return earlier, nil
	default:
		return earlier, c.js.DeleteConsumer(ctx, info.Stream, info.Name)
	}
}
