package webhook

import (
	"hash/crc32"
	"iter"
	"net/http"
	"strings"
	"time"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/signature"
)

// Hidden stands in place of a credential, or of a signature that is not shown.
const Hidden = "[hidden]"

// Shape is the settings that turn a job into a request, whose JSON has no credential. The store keeps that, so the
// keys are permanent. It is never modified.
type Shape struct {
	HeaderPrefix string `json:"headerPrefix"`
	UserAgent    string `json:"userAgent"`
	// DefaultHeaders are the namespace's. ShownDefaultHeaders are the same, with those hidden that are named like credentials.
	DefaultHeaders      http.Header `json:"-"`
	ShownDefaultHeaders http.Header `json:"defaultHeaders,omitempty"`
	// Transform lacks the headers whose expressions may hold a credential. TransformCredentials names those.
	Transform            *entregav1.Transform `json:"transform,omitzero"`
	TransformCredentials []string             `json:"transformCredentials,omitempty"`
	// Credentials names the endpoint's extra headers, and that of an OAuth2 token.
	Credentials []string         `json:"credentials,omitempty"`
	Signatures  []signature.Spec `json:"signatures,omitempty"`
	Ed25519     bool             `json:"ed25519,omitempty"`
	// SecretMark and PreviousMark tell a secret from the endpoint's others, but are too short to confirm a guess of it.
	SecretMark    string    `json:"secretMark"`
	PreviousMark  string    `json:"previousMark,omitempty"`
	PreviousUntil time.Time `json:"previousUntil,omitzero"`

	// Digest differs between any two shapes. It is not stored.
	Digest string `json:"-"`
}

// Sent is what it takes, beside the delivery, to build an attempt's request again.
type Sent struct {
	// Shape is nil if it is not known.
	Shape *Shape
	// BodySum is the checksum of a body that a transform or a batch has made, and 0 for a plain payload.
	BodySum uint32
	// UnsetCredentials has a bit for each of the shape's TransformCredentials whose expression gave null.
	UnsetCredentials uint16
	// PreviousSecret is true if the previous secret signed the headers that hold one signature.
	PreviousSecret bool
	// Span is the bytes of the trace's id, the span's id and the flags. It is empty while tracing is off.
	Span string
	// Batch is nil for a delivery that went alone.
	Batch *SentBatch
}

// SentBatch leads from one member's attempt to the whole batch. Only the first member lists them all.
type SentBatch struct {
	// FirstOffset is how many positions back the first member is, and FirstAttempt the number of that one's attempt.
	FirstOffset  int64
	FirstAttempt int
	// The rest is set only for the first member. Attempt is the request's own number, and Offsets count from that member.
	ID      string
	Attempt int
	Offsets []int64
}

// BodySum is never 0.
func BodySum(body []byte) uint32 { return max(crc32.ChecksumIEEE(body), 1) }

// PastAttempt is an attempt with the deliveries that it carried.
type PastAttempt struct {
	Attempt

	EndpointID string
	// Jobs has one job unless Sent has a batch, which is then the first member's.
	Jobs []Job
}

// Request is what an attempt has sent.
type Request struct {
	URL     string
	Headers map[string]string
	Body    []byte
}

// MaxResponseHeaderBytes bounds an attempt's ResponseHeaders.
const MaxResponseHeaderBytes = 2048

// ResponseHeaders has a line for each header that is kept of a response. The names are in lower case.
type ResponseHeaders string

// With adds a header, whose name has no colon and whose value has no line break.
func (h ResponseHeaders) With(name, value string) ResponseHeaders {
	return h + ResponseHeaders(name+": "+value+"\n")
}

// All yields each name with its value.
func (h ResponseHeaders) All() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for line := range strings.Lines(string(h)) {
			if name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); !yield(name, value) {
				return
			}
		}
	}
}
