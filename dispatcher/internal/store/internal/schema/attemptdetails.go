package schema

import (
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// An attempt's details begin with these flags, which say what follows. The response's headers come last.
// An attempt with nothing to note has no bytes at all.
const (
	byPreviousSecret = 1 << iota
	hasBodySum
	hasSpan
	inBatch
	leadsBatch
	hasUnsetCredentials
)

func packAttemptDetails(a *webhook.Attempt) []byte {
	s, p := &a.Sent, packer{}
	flags := flag(s.PreviousSecret)*byPreviousSecret | flag(s.BodySum != 0)*hasBodySum | flag(s.Span != "")*hasSpan |
		flag(s.Batch != nil)*inBatch | flag(s.Batch != nil && s.Batch.ID != "")*leadsBatch | flag(s.UnsetCredentials != 0)*hasUnsetCredentials
	if flags == 0 && a.ResponseHeaders == "" {
		return p
	}
	p.number(flags)
	if flags&hasBodySum != 0 {
		p.number(int64(s.BodySum))
	}
	if flags&hasSpan != 0 {
		p.text(s.Span)
	}
	if flags&inBatch != 0 {
		p.number(s.Batch.FirstOffset)
		p.number(int64(s.Batch.FirstAttempt))
	}
	if flags&leadsBatch != 0 {
		p.text(s.Batch.ID)
		p.number(int64(s.Batch.Attempt))
		p.text(string(packRising(0, s.Batch.Offsets)))
	}
	if flags&hasUnsetCredentials != 0 {
		p.number(int64(s.UnsetCredentials))
	}
	for name, value := range a.ResponseHeaders.All() {
		p.header(name, value)
	}
	return p
}

func unpackAttemptDetails(packed []byte, a *webhook.Attempt) (err error) {
	if len(packed) == 0 {
		return nil
	}
	s, u := &a.Sent, unpacker{rest: packed}
	flags := u.number()
	s.PreviousSecret = flags&byPreviousSecret != 0
	if flags&hasBodySum != 0 {
		s.BodySum = uint32(u.number())
	}
	if flags&hasSpan != 0 {
		s.Span = u.text()
	}
	if flags&inBatch != 0 {
		s.Batch = &webhook.SentBatch{FirstOffset: u.number(), FirstAttempt: int(u.number())}
		if flags&leadsBatch != 0 {
			s.Batch.ID, s.Batch.Attempt = u.text(), int(u.number())
			if s.Batch.Offsets, err = unpackRising(0, u.bytes()); err != nil {
				return err
			}
		}
	}
	if flags&hasUnsetCredentials != 0 {
		s.UnsetCredentials = uint16(u.number())
	}
	for u.more() {
		a.ResponseHeaders = a.ResponseHeaders.With(u.header())
	}
	return u.err
}

// numberedHeaders are stored as their place in this list, so names may only be added at its end. Place 0 is for a name that is spelt out.
var numberedHeaders = []string{
	"", "x-request-id", "request-id", "x-correlation-id", "cf-ray", "x-amzn-requestid", "x-amz-request-id", "apigw-requestid",
	"x-ms-request-id", "x-vercel-id", "fly-request-id", "x-nf-request-id", "x-slack-req-id", "x-github-request-id",
	"content-length", "content-type", "date", "server", "retry-after",
}

// Most request ids are hexadecimal, and are stored in half the space.
const (
	asText = iota
	asHex
	asUUID
	valueForms
)

func (p *packer) header(name, value string) {
	form, stored := asText, value
	if raw, err := hex.DecodeString(strings.ReplaceAll(value, "-", "")); err == nil {
		for _, shorter := range [...]int{asHex, asUUID} {
			if headerValue(shorter, raw) == value {
				form, stored = shorter, string(raw)
			}
		}
	}
	number := max(slices.Index(numberedHeaders, name), 0)
	p.number(int64(number*valueForms + form))
	if number == 0 {
		p.text(name)
	}
	p.text(stored)
}

func (u *unpacker) header() (name, value string) {
	head := u.number()
	switch number := head / valueForms; {
	case number == 0:
		name = u.text()
	case number < int64(len(numberedHeaders)):
		name = numberedHeaders[number]
	default:
		u.rest, u.err = nil, errDamaged
	}
	return name, headerValue(int(head%valueForms), u.bytes())
}

func headerValue(form int, stored []byte) string {
	if form == asText {
		return string(stored)
	}
	digits := hex.EncodeToString(stored)
	if form == asUUID && len(digits) == 32 {
		return digits[:8] + "-" + digits[8:12] + "-" + digits[12:16] + "-" + digits[16:20] + "-" + digits[20:]
	}
	return digits
}

// madeAttempts is a table of the attempts of the delivery bound to $1, each with the URL of the endpoint bound to $2.
const madeAttempts = `(SELECT number AS attempt, started_at, url_number, details FROM failed_attempts WHERE delivery = $1
		UNION ALL SELECT attempts, started_at, url_number, details FROM results WHERE position = $1 AND status = $3) AS made
	LEFT JOIN urls ON urls.endpoint = $2 AND urls.number = made.url_number`

// AttemptDetails reads, by number, the start, the URL, the response's headers and Sent of a delivery's attempts.
// Only the attempt numbered shaped has its shape read.
func (q SQL) AttemptDetails(delivery, endpoint int64, shaped int, into map[int]webhook.Attempt) Statement {
	return Statement{
		SQL: `SELECT attempt, started_at, coalesce(url, ''), details, coalesce(CASE WHEN attempt = $4 THEN shape END, '')` +
			q.ifEncrypted(attemptSealColumns) + ` FROM ` + madeAttempts,
		Args: row{delivery, endpoint, int64(Succeeded), int64(shaped)},
		Each: func(s scanner) error {
			var a webhook.Attempt
			var t attemptTexts
			var shape string
			err := q.scanAttempt(s, &t, &t.number, &t.startedAt, &a.URL, &t.details, &shape)
			if err == nil {
				err = unpackAttemptDetails(t.details, &a)
			}
			if err == nil && shape != "" {
				err = json.Unmarshal([]byte(shape), &a.Sent.Shape)
			}
			a.Number, a.StartedAt = int(t.number), FromMicros(t.startedAt)
			into[a.Number] = a
			return err
		},
	}
}
