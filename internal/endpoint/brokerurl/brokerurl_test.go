package brokerurl

import (
	"net"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestBrokerURL(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Broker URLs")
}

var _ = Describe("A URL", func() {
	DescribeTable("is taken apart", func(use Use, text, hostPort, scope, name string, tls bool) {
		Expect(Parse(text, use)).To(And(HaveField("HostPort", hostPort), HaveField("Scope", scope), HaveField("Name", name), HaveField("TLS", tls)))
	},
		Entry(nil, Destination, "KAFKA+TLS://k/orders/", "k:9093", "", "orders", true),
		Entry(nil, Source, "nats://[::1]/events.%3E", "[::1]:4222", "", "events.>", false),
		Entry(nil, Destination, "amqps://r/%2F?exchange=e", "r:5671", "/", "e", true),
		Entry(nil, Destination, "amqp://r?exchange=", "r:5672", "/", "", false),
		Entry(nil, Source, "amqp://r:1/shop?queue=a%20b", "r:1", "shop", "a b", false),
		Entry(nil, Source, "sqs://s/123/q.fifo?region=eu-west-1", "s:443", "123", "q.fifo", true),
		Entry(nil, Destination, "s3+http://s/bucket/a/b/?region=auto", "s:80", "", "bucket", false),
		Entry(nil, Source, "postgresql://db/shop", "db:5432", "shop", "entrega_outbox", false),
		Entry(nil, Source, "postgres://db/shop?table=app.out&sslmode=require", "db:5432", "shop", "app.out", false))

	DescribeTable("is refused without being quoted", func(use Use, text, words string) {
		Expect(Parse(text, use)).Error().To(MatchError(And(ContainSubstring(words), Not(ContainSubstring("hidden")))))
	},
		Entry(nil, Destination, "postgres://db/hidden", "one of the schemes"),
		Entry(nil, Source, "s3://s/hidden?region=r", "one of the schemes"),
		Entry(nil, Source, "postgres:///hidden?host=/run/postgresql", "with a host"),
		Entry(nil, Source, "postgres://db/shop?passfile=/hidden", "no parameter but table and sslmode"),
		Entry(nil, Source, "postgres://db/shop?table=hidden%22;--", "percent-encoded"),
		Entry(nil, Source, "postgres://db/shop?table=hidden%22", "has a table whose name"),
		Entry(nil, Source, "postgres://db/shop?sslmode=hidden", "an sslmode of"),
		Entry(nil, Source, "amqp://me:hidden@r/?queue=q", "belong in the credentials"),
		Entry(nil, Source, "amqp://r/?queue=hidden&queue=b", "none twice"),
		Entry(nil, Source, "kafka://a,b:9092/hidden", "one host"),
		Entry(nil, Source, "kafka://k:70000/hidden", "port from"),
		Entry(nil, Destination, "nats://n/hidden.*", "without a wildcard"),
		Entry(nil, Destination, "nats://n/$JS.API.STREAM.DELETE.hidden", "leading $"),
		Entry(nil, Destination, "nats://n/hidden%0D%0APUB", "must be written as"),
		Entry(nil, Destination, "sqs://s/1/hidden", "?region=R"),
		Entry(nil, Destination, "s3://s/bucket/../hidden?region=r", "must be written as"))
})

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"kafka://k/t", "nats://[::1]:1/a.b", "amqp://r/v?queue=q", "s3://s/abc/p?region=r", "postgres://d/s?table=t"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, use := range []Use{Destination, Source} {
			a, err := Parse(text, use)
			if err != nil {
				continue
			}
			if a.Kind != KindOf(text) || !shortName.MatchString(a.Name+a.Scope+a.Prefix+a.Region) {
				t.Fatalf("%q gave %+v", text, a)
			}
			if _, port, err := net.SplitHostPort(a.HostPort); err == nil && port == "" {
				t.Fatalf("%q has no port", text)
			}
		}
	})
}
