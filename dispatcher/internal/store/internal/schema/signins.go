package schema

import (
	"encoding/json"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// A sign-in gets its row once the provider has vouched for a user. The row loses its user when the ticket is spent, and
// stays until the sign-in has expired, so that no replica accepts that sign-in again.
var signInsTable = newTable("sign_ins", "id:t ticket_hash:b signed_in_user:t expires_at")

func encodeUser(user *webhook.User) string {
	if user == nil {
		return ""
	}
	text, _ := json.Marshal(user) // It holds only strings.
	return string(text)
}

func decodeUser(text string, into **webhook.User) error {
	if text == "" {
		return nil
	}
	return json.Unmarshal([]byte(text), into)
}

// InsertSignIn adds nothing to inserted if the sign-in has a row already.
func (SQL) InsertSignIn(id string, ticket webhook.TokenHash, user *webhook.User, expiresAt time.Time, inserted *[]string) Statement {
	return Statement{
		SQL:  `INSERT INTO sign_ins (` + signInsTable.ColumnList() + `) VALUES ($1, $2, $3, $4) ON CONFLICT (id) DO NOTHING RETURNING id`,
		Args: row{id, ticket[:], encodeUser(user), Micros(expiresAt)}, Each: column(inserted),
	}
}

const usableTicket = ` WHERE ticket_hash = $1 AND expires_at > $2 AND signed_in_user <> ''`

// TicketUser leaves into as it is if the ticket is unknown, spent or expired.
func (SQL) TicketUser(ticket webhook.TokenHash, now time.Time, into **webhook.User) Statement {
	return Statement{SQL: `SELECT signed_in_user FROM sign_ins` + usableTicket, Args: row{ticket[:], Micros(now)}, Each: func(s scanner) error {
		var text string
		if err := s.Scan(&text); err != nil {
			return err
		}
		return decodeUser(text, into)
	}}
}

// SpendTicket adds nothing to spent if the ticket is unknown, spent or expired.
func (SQL) SpendTicket(ticket webhook.TokenHash, now time.Time, spent *[]string) Statement {
	return Statement{SQL: `UPDATE sign_ins SET signed_in_user = ''` + usableTicket + ` RETURNING id`, Args: row{ticket[:], Micros(now)}, Each: column(spent)}
}

// DeleteExpiredSignIns deletes up to limit of the sign-ins that expired before a time.
func (SQL) DeleteExpiredSignIns(before time.Time, limit int, deleted *[]int64) Statement {
	return Statement{
		SQL:  `DELETE FROM sign_ins WHERE id IN (SELECT id FROM sign_ins WHERE expires_at < $1 LIMIT $2) RETURNING expires_at`,
		Args: row{Micros(before), int64(limit)}, Each: column(deleted),
	}
}
