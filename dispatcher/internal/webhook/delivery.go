package webhook

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/entrega-dev/entrega/internal/endpoint"
)

// Status is where a delivery stands.
type Status string

// A delivery is pending until it has succeeded or failed for good.
const (
	Pending   Status = "pending"
	Succeeded Status = "succeeded"
	Failed    Status = "failed"
)

// The errors of a delivery that fails without a request.
const (
	MessageInactive  = "Endpoint is inactive."
	MessageDeleted   = "Endpoint was deleted."
	MessageExpired   = "Delivery expired."
	MessageCancelled = "Delivery was cancelled."
)

// FilterFailure is the error of a delivery whose endpoint's filter could not be evaluated.
func FilterFailure(err error) string { return "Filter evaluation failed: " + err.Error() }

// Delivery is one event's cycle of attempts at one endpoint.
type Delivery struct {
	ID           string
	Namespace    string
	EndpointID   string
	EndpointName string
	EventID      string
	Field        string
	Tenant       string
	Status       Status
	// Last is the latest attempt. Its Number counts the attempts made, and is 0 before the first.
	Last Attempt
	// Error is why the delivery failed without a request, or else the latest attempt's error.
	Error string
	// NextRetryAt is zero unless a retry is scheduled.
	NextRetryAt  time.Time
	RedeliveryOf string
	// ResolvedBy is, for a failed delivery, the first copy of its event that has succeeded at the endpoint.
	ResolvedBy string
	CreatedAt  time.Time
}

// Attempt is one request and what came of it.
type Attempt struct {
	Number    int
	StartedAt time.Time
	Duration  time.Duration
	// URL is where it went. It is read only with all of a delivery's attempts, and is empty if it is not known.
	URL string
	// ResponseStatus is 0 when no response came.
	ResponseStatus int
	ResponseBody   string
	// ResponseHeaders are read only with all of a delivery's attempts.
	ResponseHeaders ResponseHeaders `json:",omitzero"`
	// Sent is read only to build the request again.
	Sent Sent `json:"-"`
	// Error describes a transport failure. A complete response leaves it empty, whatever its status.
	Error string
	// Acknowledged is true if a broker has taken the message, which has no status.
	Acknowledged bool
	// RetryAfter is the response's Retry-After header. It is not stored.
	RetryAfter time.Duration
	// TimedOut is true when the attempt ran into its deadline. It is not stored.
	TimedOut bool
	// OverBrokerLimit is true when a broker has refused the message for its size. It is not stored.
	OverBrokerLimit bool
	// Probe stands for the endpoint's settings if that was slowed when the attempt began, and is 0 otherwise. It is not stored.
	Probe SettingsHash
}

// Succeeded reports whether a complete 2xx response came, or a broker's acknowledgement.
func (a Attempt) Succeeded() bool {
	return a.Error == "" && (a.ResponseStatus/100 == 2 || a.Acknowledged)
}

// RefusedAsTooLarge reports whether the receiver might take a smaller body.
func (a Attempt) RefusedAsTooLarge() bool {
	return a.ResponseStatus == http.StatusRequestEntityTooLarge || a.OverBrokerLimit
}

// EndedAt is the moment from which the gap to the next attempt runs.
func (a Attempt) EndedAt() time.Time { return a.StartedAt.Add(a.Duration) }

// Job is a pending delivery with all that its next attempt needs.
type Job struct {
	// Position orders the deliveries of a namespace by commit.
	Position   int64
	DeliveryID string
	EventID    string
	Field      string
	Tenant     string
	Payload    []byte
	Trace      string
	CreatedAt  time.Time
	// EventPosition and StoredSize are the event's position and its payload's size, which the store needs to record a failure.
	EventPosition int64
	StoredSize    int
	// Attempt is the number of the attempt to make, from 1.
	Attempt int
	// FilterPending means that the endpoint's filter has not judged the event yet.
	FilterPending bool
	// Recovered deliveries yield to live traffic.
	Recovered bool
	// Batch is the stored batch that the delivery is in, if its lane has looked for one.
	Batch *Batch

	// The rest are set only on what is sent. ContentType is empty for JSON, and Header is a transform's.
	ContentType string
	Header      http.Header
	// Members is how many deliveries a batch has.
	Members int
}

// MaxResponseChars is how many code points of a response's body are kept.
const MaxResponseChars = 2000

// Excerpt returns the first MaxResponseChars code points of text, with U+FFFD for each bad byte and NUL.
func Excerpt(text string) string {
	chars := 0
	for i := range text {
		if chars == MaxResponseChars {
			text = text[:i]
			break
		}
		chars++
	}
	return strings.Map(func(r rune) rune {
		if r == 0 {
			return '\uFFFD'
		}
		return r
	}, text)
}

// NextRetry returns when to try again after an attempt, or zero if it succeeded or was the last.
// spread, from -1 to 1, places the gap within the jitter.
func (a Attempt) NextRetry(p *endpoint.Policy, spread float64) time.Time {
	if a.Succeeded() || a.Number > len(p.Intervals) {
		return time.Time{}
	}
	gap := p.Intervals[a.Number-1]
	gap += time.Duration(float64(gap) * spread * float64(p.JitterPercent) / 100)
	asksToWait := a.ResponseStatus == http.StatusTooManyRequests || a.ResponseStatus == http.StatusServiceUnavailable
	if p.HonorRetryAfter && asksToWait {
		gap = max(gap, min(a.RetryAfter, slices.Max(p.Intervals)))
	}
	return a.EndedAt().Add(gap)
}
