// Package brokerurl reads the URLs of brokers, buckets and outboxes. No error quotes a URL's path or query.
package brokerurl

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/entrega-dev/entrega/internal/outbox"
)

// Kind is what a URL leads to.
type Kind string

// The kinds.
const (
	Kafka    Kind = "kafka"
	NATS     Kind = "nats"
	AMQP     Kind = "amqp"
	SQS      Kind = "sqs"
	S3       Kind = "s3"
	Postgres Kind = "postgres"
)

// UsesAccessKey is true of the kinds whose credentials are an access key, and not a user's name and password.
func (k Kind) UsesAccessKey() bool { return k == SQS || k == S3 }

// Use is the direction in which messages go.
type Use int

// The uses.
const (
	Destination Use = iota
	Source
)

// Address is a URL taken apart.
type Address struct {
	Scheme string
	Kind   Kind
	TLS    bool
	// Host is as it was written. HostPort has the scheme's default port if that has none.
	Host, HostPort string
	// Name is the topic, subject, exchange, queue, bucket or table.
	Name string
	// Scope is what holds that: the virtual host, account or database.
	Scope string
	// Prefix begins the keys in a bucket. It has no slash at either end.
	Prefix  string
	Region  string
	SSLMode string
}

var schemes = map[string]struct {
	kind Kind
	tls  bool
	port string
}{
	"kafka": {Kafka, false, "9092"}, "kafka+tls": {Kafka, true, "9093"},
	"nats": {NATS, false, "4222"}, "nats+tls": {NATS, true, "4222"},
	"amqp": {AMQP, false, "5672"}, "amqps": {AMQP, true, "5671"},
	"sqs": {SQS, true, "443"}, "sqs+http": {SQS, false, "80"},
	"s3": {S3, true, "443"}, "s3+http": {S3, false, "80"},
	"postgres": {Postgres, false, "5432"}, "postgresql": {Postgres, false, "5432"},
}

func (u Use) takes(kind Kind) bool {
	return kind != "" && (u == Destination && kind != Postgres || u == Source && kind != S3)
}

// Schemes lists, in order, those of a use.
func Schemes(use Use) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(schemes)), func(name string) bool { return !use.takes(schemes[name].kind) })
}

// KindOf goes by a URL's scheme alone. It is empty for any other scheme, such as https.
func KindOf(text string) Kind {
	scheme, _, _ := strings.Cut(text, ":")
	return schemes[strings.ToLower(scheme)].kind
}

// Parse reads a URL. Its error completes a sentence that begins with the field's name.
func Parse(text string, use Use) (Address, error) {
	u, err := url.Parse(text)
	if err != nil || !use.takes(schemes[u.Scheme].kind) || u.Hostname() == "" {
		return Address{}, fmt.Errorf("must be a URL with a host, and one of the schemes %s", strings.Join(Schemes(use), ", "))
	}
	s := schemes[u.Scheme]
	port := cmp.Or(u.Port(), s.port)
	params, err := url.ParseQuery(u.RawQuery)
	switch number, _ := strconv.Atoi(port); {
	case u.User != nil:
		return Address{}, errors.New("must not contain user:password@; those belong in the credentials")
	case strings.Contains(u.Host, ","):
		return Address{}, errors.New("must have one host; the others of a Kafka cluster are found through it")
	case number < 1 || number > 65535:
		return Address{}, errors.New("must have a port from 1 to 65535")
	case err != nil || strings.Contains(text, "#"):
		return Address{}, errors.New("must have any #, % or ; in a name percent-encoded")
	}
	a := Address{Scheme: u.Scheme, Kind: s.kind, TLS: s.tls, Host: u.Host, HostPort: net.JoinHostPort(u.Hostname(), port)}
	taken, err := a.read(strings.TrimPrefix(u.Path, "/"), params, use)
	for name, values := range params {
		if len(values) > 1 || !slices.Contains(taken, name) {
			return Address{}, unknownParameter(taken)
		}
	}
	if err != nil {
		return Address{}, err
	}
	return a, nil
}

func unknownParameter(taken []string) error {
	if len(taken) == 0 {
		return errors.New("must have no parameters")
	}
	return fmt.Errorf("must have no parameter but %s, and none twice", strings.Join(taken, " and "))
}

var (
	topic          = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)
	subject        = regexp.MustCompile(`^[^\pZ\pC.*>/$][^\pZ\pC.*>/]*(\.[^\pZ\pC.*>/]+)*$`)
	subjectPattern = regexp.MustCompile(`^((\*|[^\pZ\pC.*>/]+)\.)*(\*|>|[^\pZ\pC.*>/]+)$`)
	accountQueue   = regexp.MustCompile(`^([A-Za-z0-9_-]{1,64})/([A-Za-z0-9_-]{1,80}(?:\.fifo)?)$`)
	bucketPrefix   = regexp.MustCompile(`^([a-z0-9][a-z0-9.-]{1,61}[a-z0-9])(?:/(\PC{1,512}))?$`)
	region         = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,63}$`)
	// shortName is what AMQP and PostgreSQL can carry.
	shortName = regexp.MustCompile(`^\PC*$`)
	sslModes  = []string{"disable", "prefer", "require", "verify-ca", "verify-full"}
)

const maxShortNameBytes = 255

func isShortName(name string) bool {
	return len(name) <= maxShortNameBytes && shortName.MatchString(name)
}

// read takes the names out of the path and the parameters, and returns the parameters that the kind has.
func (a *Address) read(path string, params url.Values, use Use) (taken []string, err error) {
	trimmed := strings.TrimSuffix(path, "/")
	switch a.Kind {
	case Kafka:
		a.Name = trimmed
		return nil, a.require(topic.MatchString(a.Name), "HOST:PORT/TOPIC, and a topic has letters, digits and ._-")
	case NATS:
		a.Name = trimmed
		if use == Source {
			return nil, a.require(subjectPattern.MatchString(a.Name), "HOST:PORT/SUBJECT, such as events.orders or events.>")
		}
		return nil, a.require(subject.MatchString(a.Name), "HOST:PORT/SUBJECT, such as events.orders, without a wildcard or a leading $")
	case AMQP:
		param, letter := "exchange", "E"
		if use == Source {
			param, letter = "queue", "Q"
		}
		a.Scope, a.Name = cmp.Or(path, "/"), params.Get(param)
		// The exchange without a name routes to the queue that is named like the field.
		named := a.Name != "" || use == Destination && params.Has(param)
		return []string{param}, a.require(named && isShortName(a.Name) && isShortName(a.Scope), "HOST:PORT/VHOST?"+param+"="+letter)
	case SQS:
		if match := accountQueue.FindStringSubmatch(trimmed); match != nil {
			a.Scope, a.Name = match[1], match[2]
		}
		a.Region = params.Get("region")
		return []string{"region"}, a.require(a.Name != "" && region.MatchString(a.Region), "HOST/ACCOUNT/QUEUE?region=R")
	case S3:
		if match := bucketPrefix.FindStringSubmatch(trimmed); match != nil {
			a.Name, a.Prefix = match[1], match[2]
		}
		a.Region = params.Get("region")
		plain := a.Prefix == "" || !slices.ContainsFunc(strings.Split(a.Prefix, "/"), func(part string) bool { return strings.Trim(part, ".") == "" })
		return []string{"region"}, a.require(a.Name != "" && plain && region.MatchString(a.Region),
			"HOST/BUCKET/PREFIX?region=R, where HOST is the service's, such as s3.eu-west-1.amazonaws.com")
	default:
		a.Scope, a.Name, a.SSLMode = trimmed, cmp.Or(params.Get("table"), outbox.DefaultTable), params.Get("sslmode")
		if params.Has("sslmode") && !slices.Contains(sslModes, a.SSLMode) {
			err = fmt.Errorf("must have an sslmode of %s", strings.Join(sslModes, ", "))
		} else if err = outbox.CheckTable(a.Name); err != nil {
			err = fmt.Errorf("has a table whose name %w", err)
		}
		return []string{"table", "sslmode"}, cmp.Or(a.require(a.Scope != "" && isShortName(a.Scope), "HOST:PORT/DATABASE?table=T"), err)
	}
}

func (a *Address) require(met bool, form string) error {
	if met {
		return nil
	}
	return fmt.Errorf("must be written as %s://%s", a.Scheme, form)
}
