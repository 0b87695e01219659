package mailer

import (
	"errors"
	"fmt"
	"net/textproto"
	"regexp"
	"time"

	gomail "github.com/wneessen/go-mail"
	"github.com/wneessen/go-mail/smtp"
)

// session is one connection to the server. It gives the commands itself, because the library's Send sends to
// nobody once one recipient is refused.
type session struct {
	client  *smtp.Client
	hangUp  func()
	timeout time.Duration
}

// receipt is the server's answer to one message.
type receipt struct {
	// accepted has the contacts that the message is on its way to.
	accepted []string
	refused  []refusal
	// inDoubt is true if the whole message was sent and no answer came, so that it may have been accepted.
	inDoubt bool
}

// refusal is the server's no to one contact.
type refusal struct {
	contact string
	reply   *textproto.Error
	// final is true if trying again cannot help.
	final bool
}

// noSuchMailbox matches the enhanced status codes that blame the recipient's address. A bare 550 is also how a
// server refuses to relay at all, and mail must outlast that mistake.
var noSuchMailbox = regexp.MustCompile(`^5\.(1\.([1236]|10)|2\.1)\b`)

// refusalIn returns the reply with which the server has refused a command. It returns nil for any other error,
// and for the replies that are about the session: 421 ends it, and 530 asks for a login or for TLS.
func refusalIn(err error) *textproto.Error {
	reply, ok := errors.AsType[*textproto.Error](err)
	if !ok || reply.Code == 421 || reply.Code == 530 {
		return nil
	}
	return reply
}

// send offers a message to each of its contacts. After an error the session is of no more use.
func (s *session) send(from string, contacts []string, message *gomail.Msg) (r receipt, err error) {
	if err := s.client.UpdateDeadline(s.timeout); err != nil {
		return r, err
	}
	if err := s.client.Mail("<" + from + ">"); err != nil {
		return r, fmt.Errorf("giving the sender's address: %w", err)
	}
	var offered []string
	for _, contact := range contacts {
		err := s.client.Rcpt("<" + contact + ">")
		switch reply := refusalIn(err); {
		case reply != nil:
			r.refused = append(r.refused, refusal{contact: contact, reply: reply})
		case err != nil:
			return receipt{}, fmt.Errorf("giving a contact's address: %w", err)
		default:
			offered = append(offered, contact)
		}
	}
	for i, no := range r.refused {
		r.refused[i].final = no.reply.Code >= 500 && (len(offered) > 0 || noSuchMailbox.MatchString(no.reply.Msg))
	}
	if len(offered) == 0 {
		return r, s.client.Reset()
	}
	written, err := s.write(message)
	switch reply := refusalIn(err); {
	case reply != nil:
		for _, contact := range offered {
			r.refused = append(r.refused, refusal{contact: contact, reply: reply})
		}
		return r, s.client.Reset()
	case err != nil:
		_, answered := errors.AsType[*textproto.Error](err)
		return receipt{inDoubt: written && !answered}, fmt.Errorf("sending the message: %w", err)
	}
	r.accepted = offered
	return r, nil
}

func (s *session) write(message *gomail.Msg) (written bool, err error) {
	data, err := s.client.Data()
	if err != nil {
		return false, err
	}
	if _, err := message.WriteTo(data); err != nil {
		return false, err
	}
	return true, data.Close()
}

// quit ends a session that is in order.
func (s *session) quit() {
	defer s.hangUp()
	if s.client.UpdateDeadline(time.Second) == nil {
		_ = s.client.Quit() // Every message has had its answer.
	}
}
