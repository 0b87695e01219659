package dispatcher

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("The mail flags", func() {
	const url = "smtp://ana:hunter2@127.0.0.1:25"

	It("leave mail off by default", func() {
		Expect((&Config{}).mailSettings()).To(BeZero())
	})

	DescribeTable("stop the start with the cause", func(ctx SpecContext, config Config, cause string) {
		config.Database = "unused.db"
		Expect(Run(ctx, nil, config)).To(MatchError(And(ContainSubstring(cause), Not(ContainSubstring("hunter2")))))
	},
		Entry("without a sender", Config{SMTPURL: url}, "needs --mail-from"),
		Entry("without a server", Config{MailFrom: "hooks@shop.example"}, "give --smtp-url or ENTREGA_SMTP_URL"),
		Entry("with a bad URL", Config{SMTPURL: url + "x", MailFrom: "hooks@shop.example"}, "--smtp-url: "),
		Entry("with a bad sender", Config{SMTPURL: url, MailFrom: "Shop"}, `--mail-from: "Shop" is not an email address`),
		Entry("with a bad link", Config{SMTPURL: url, MailFrom: "hooks@shop.example", MailLink: "shop.example"}, "--mail-link: "))
})
