package mailer

import (
	"crypto/rand"
	"net/mail"
	"strings"
	"time"

	gomail "github.com/wneessen/go-mail"
)

// Sender is whom a namespace's mail comes from.
type Sender struct {
	From mail.Address
	// Link is where a customer manages its endpoints. It may be empty.
	Link string
}

// message is plain text, in which nothing that a tenant wrote can be markup.
func (s *Sender) message(contacts []string, subject, body string, now time.Time) *gomail.Msg {
	to := make([]*mail.Address, len(contacts))
	for i, contact := range contacts {
		to[i] = &mail.Address{Address: contact}
	}
	_, domain, _ := strings.Cut(s.From.Address, "@")
	m := gomail.NewMsg(gomail.WithNoDefaultUserAgent())
	m.FromMailAddress(&s.From)
	m.ToMailAddress(to...)
	m.Subject(subject)
	m.SetDateWithValue(now)
	m.SetMessageIDWithValue(rand.Text() + "@" + domain)
	// This keeps out-of-office replies away.
	m.SetGenHeader("Auto-Submitted", "auto-generated")
	m.SetBodyString(gomail.TypeTextPlain, body)
	return m
}
