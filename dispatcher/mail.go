package dispatcher

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/kube"
	"github.com/entrega-dev/entrega/dispatcher/internal/mailer"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/internal/mailaddress"
)

// mailSettings is what the flags say of mail. Its server is nil while mail is off.
type mailSettings struct {
	server *mailer.Server
	sender mailer.Sender
}

// mailSettings refuses half a configuration, with which customers would silently go untold.
func (c *Config) mailSettings() (s mailSettings, err error) {
	switch hasServer := strings.TrimSpace(c.SMTPURL) != ""; {
	case !hasServer && c.MailFrom+c.MailLink == "":
		return s, nil
	case !hasServer:
		return s, errors.New("--mail-from and --mail-link need a mail server: give --smtp-url or ENTREGA_SMTP_URL")
	case c.MailFrom == "":
		return s, errors.New("--smtp-url needs --mail-from, the address that mail comes from")
	}
	if s.server, err = mailer.ParseServer(c.SMTPURL); err != nil {
		return s, fmt.Errorf("--smtp-url: %w", err)
	}
	if s.sender.From, err = mailaddress.Parse(c.MailFrom); err != nil {
		return s, fmt.Errorf("--mail-from: %q %w", c.MailFrom, err)
	}
	if s.sender.Link, err = mailaddress.ParseLink(c.MailLink); err != nil {
		return s, fmt.Errorf("--mail-link: %w", err)
	}
	return s, nil
}

// newMailer returns nil while mail is off.
func (d *dispatcher) newMailer(st *store.Store, view *kube.View, clk clock.Clock) *mailer.Mailer {
	if d.mail.server == nil {
		return nil
	}
	return &mailer.Mailer{
		Queue: st.Mail, Server: d.mail.server, Directory: view.Directory,
		SenderOf: func(namespace string) mailer.Sender {
			settings := d.settings.Of(namespace)
			return mailer.Sender{From: settings.MailFrom, Link: settings.MailLink}
		},
		ConfirmNamespace: view.Identities.Confirm, Metrics: d.telemetry.NewMail(clk), Clock: clk, Logger: d.Logger,
	}
}
