package mailer

import (
	"crypto/rand"
	"errors"
	"net/mail"
	"net/url"
	"strings"
	"time"

	gomail "github.com/wneessen/go-mail"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Sender is whom a namespace's mail comes from.
type Sender struct {
	From mail.Address
	// Link is where a customer manages its endpoints. It may be empty.
	Link string
}

// ParseLink returns a link as mail shows it.
func ParseLink(text string) (string, error) {
	if text = strings.TrimSpace(text); text == "" {
		return "", nil
	}
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return "", errors.New("must be a URL such as https://app.example.com/webhooks")
	case u.User != nil || strings.Contains(text, webhook.TokenPrefix):
		return "", errors.New("must hold no password or token, since every tenant gets it")
	}
	return strings.ReplaceAll(u.String(), " ", "%20"), nil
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
