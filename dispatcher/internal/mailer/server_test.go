package mailer

import (
	"context"
	"net"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/mailqueue"
	"github.com/entrega-dev/entrega/internal/mailaddress"
	"github.com/entrega-dev/entrega/internal/testenv/mailtest"
)

var _ = Describe("The connection to the mail server", func() {
	const user, password = "ana@shop.example", "p/a+s#s?w@rd:1"
	const login = user + ":" + password + "@"

	// send mails through a new server, whichever host the URL names.
	send := func(opts mailtest.Options, url string, trusted bool) error {
		server = serve(opts)
		r, address := open(backends.SQLite()), server.Address
		r.mailer.Server = must(ParseServer(url))
		r.mailer.Server.Dial = func(ctx context.Context, network, _ string) (net.Conn, error) {
			return (&net.Dialer{}).DialContext(ctx, network, address)
		}
		if trusted {
			r.mailer.Server.Roots = server.Roots
		}
		r.setContacts("acme", ana)
		r.answer(addEndpoint("acme", "CRM"), 500, 500)
		clk.Step(mailqueue.Gathering)
		_, err := r.mailer.Pass(ctx)
		return err
	}

	DescribeTable("is made", func(opts mailtest.Options, url string, encrypted bool) {
		Expect(send(opts, url, true)).To(Succeed())
		Expect(server.Messages()).To(HaveExactElements(HaveField("Encrypted", encrypted)))
	},
		Entry("with STARTTLS and a login", mailtest.Options{StartTLS: true, User: user, Password: password}, "smtp://"+login+mailtest.RemoteName, true),
		Entry("with implicit TLS and an escaped login", mailtest.Options{ImplicitTLS: true, User: user, Password: password},
			" SMTPS://ana%40shop.example:p%2Fa+s%23s%3Fw%40rd%3A1@"+mailtest.RemoteName+"/\n", true),
		Entry("with a login in clear on this machine", mailtest.Options{User: user, Password: password}, "smtp://"+login+"[::1]:25", false),
		Entry("with STARTTLS if it is offered", mailtest.Options{StartTLS: true}, "smtp://"+mailtest.RemoteName, true),
		Entry("without STARTTLS if that is turned off", mailtest.Options{StartTLS: true}, "smtp://"+mailtest.RemoteName+"?starttls=off", false))

	DescribeTable("is refused before the password is sent", func(opts mailtest.Options, url, cause string) {
		Expect(send(opts, url, false)).To(MatchError(ContainSubstring(cause)))
		Expect(server.Logins()).To(BeZero())
		Expect(server.Messages()).To(BeEmpty())
	},
		Entry("if another machine offers no STARTTLS", mailtest.Options{}, "smtp://"+login+mailtest.RemoteName, "does not support STARTTLS"),
		Entry("if STARTTLS is required and missing", mailtest.Options{}, "smtp://localhost?starttls=required", "does not support STARTTLS"),
		Entry("if STARTTLS shows an unknown certificate", mailtest.Options{StartTLS: true}, "smtp://"+login+mailtest.RemoteName, "certificate"),
		Entry("if implicit TLS shows an unknown certificate", mailtest.Options{ImplicitTLS: true}, "smtps://"+login+mailtest.RemoteName, "certificate"))

	It("keeps a wrong password out of its error, even if the server repeats it", func() {
		Expect(send(mailtest.Options{User: user, Password: "another"}, "smtp://"+login+"localhost", true)).
			To(MatchError(And(ContainSubstring("535"), Not(ContainSubstring(password)))))
	})

	It("ends if the server never greets", func() {
		silent := must(net.Listen("tcp", "127.0.0.1:0"))
		DeferCleanup(silent.Close)
		s := must(ParseServer("smtp://" + silent.Addr().String()))
		s.Timeout = 50 * time.Millisecond
		Expect(s.connect(ctx)).Error().To(MatchError(ContainSubstring("timeout")))
	})
})

var _ = DescribeTable("A server's URL is refused without being quoted", func(url, cause string) {
	Expect(ParseServer(url)).Error().To(MatchError(And(ContainSubstring(cause), Not(ContainSubstring("hunter2")))))
},
	Entry(nil, "ana:hunter2@mail.example.test:587", "smtp://"), Entry(nil, "https://ana:hunter2@mail.example.test", "smtp://"),
	Entry(nil, "smtp://ana:hunter2@", "host"), Entry(nil, "smtp://ana:hunter2", "host"), Entry(nil, "smtp://mail.example.test/hunter2", "host"),
	Entry(nil, "smtp://ana:hunter2@mail.example.test:70000", "port"), Entry(nil, "smtp://ana:hunter2%@mail.example.test", "%25"),
	Entry(nil, "smtp://hunter2@mail.example.test", "both"), Entry(nil, "smtp://mail.example.test?password=hunter2", "only options"),
	Entry(nil, "smtp://ana:hunter2@mail.example.test?starttls=off", "in clear"))

var _ = DescribeTable("A link is refused", func(link string) { Expect(mailaddress.ParseLink(link)).Error().To(HaveOccurred()) },
	Entry(nil, "app.example/webhooks"), Entry(nil, "javascript:alert(1)"), Entry(nil, "https://ana:pw@app.example"), Entry(nil, "https://app.example/portal/#token=etk_1"))
