package mailer

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/mailqueue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint/diagnosis"
)

// maxListed is how many endpoints a mail describes. It counts the rest.
const maxListed = 50

// urgency orders the states as a mail lists them.
var urgency = []string{webhook.FieldDisabled, webhook.FieldDegraded, webhook.FieldReactivated, webhook.FieldHealthy}

// draft is a mail's body as it is being written.
type draft struct {
	language webhook.Language
	body     strings.Builder
}

func (d *draft) line(p phrase, values ...any) { d.body.WriteString(p.in(d.language, values...) + "\n") }

func (d *draft) blank() { d.body.WriteString("\n") }

// compose writes the mail about some news. lookUp returns nil for an endpoint that this replica does not know.
func compose(tenant *webhook.Tenant, news []mailqueue.News, link string, lookUp func(id string) *directory.Entry) (subject, body string) {
	news = slices.Clone(news)
	slices.SortStableFunc(news, func(a, b mailqueue.News) int { return slices.Index(urgency, a.Field) - slices.Index(urgency, b.Field) })
	counts, total := map[string]int64{}, int64(0)
	for i := range news {
		if counts[news[i].Field] == 0 {
			counts[news[i].Field], total = news[i].Alike, total+news[i].Alike
		}
	}

	d := &draft{language: tenant.Language}
	d.line(opening, plain(cmp.Or(tenant.Name, tenant.ID)))
	if total == 1 {
		name, _ := nameAndHost(news[0].EndpointID, lookUp)
		subject = subjectOfOne.in(d.language, name, states[news[0].Field].is.in(d.language))
	} else {
		var parts []string
		for _, field := range urgency {
			if counts[field] > 0 {
				parts = append(parts, fmt.Sprintf("%s: %d", states[field].label.in(d.language), counts[field]))
			}
		}
		subject = subjectOfMany.in(d.language, strings.Join(parts, ", "))
	}
	listed := news[:min(len(news), maxListed)]
	for i := range listed {
		d.blank()
		name, host := nameAndHost(listed[i].EndpointID, lookUp)
		d.describe(&listed[i], name, host)
		counts[listed[i].Field]--
	}
	if total > int64(len(listed)) {
		d.blank()
		d.line(notListed)
		for _, field := range urgency {
			if counts[field] > 0 {
				d.line(fact, states[field].label.in(d.language), counts[field])
			}
		}
	}
	if link != "" {
		d.blank()
		d.line(manage, link)
	}
	d.blank()
	d.line(closing, int(mailqueue.Interval.Minutes()))
	return subject, d.body.String()
}

func nameAndHost(id string, lookUp func(id string) *directory.Entry) (name, host string) {
	e := lookUp(id)
	if e == nil {
		return id, ""
	}
	if u, err := url.Parse(e.URL); err == nil {
		host = plain(u.Host)
	}
	return plain(e.DisplayName()), host
}

func (d *draft) describe(n *mailqueue.News, name, host string) {
	d.line(heading, name, states[n.Field].is.in(d.language))
	if host != "" {
		d.line(fact, "Host", host)
	}
	d.line(fact, "ID", n.EndpointID)
	d.timeline(n)

	cause, step := byHand.in(d.language), reactivate.in(d.language)
	if n.Field != webhook.FieldDisabled || n.DisabledReason != webhook.Manual {
		cause, step = explain(n, d.language)
	}
	if cause != "" && (n.Field == webhook.FieldDisabled || n.DisabledReason != webhook.Manual) {
		d.line(states[n.Field].cause, cause)
	}
	d.line(nextStep, step)
}

// timeline lists the latest change of each kind, in the order in which they happened.
func (d *draft) timeline(n *mailqueue.News) {
	type change struct {
		field string
		at    time.Time
	}
	changes := slices.DeleteFunc([]change{
		{webhook.FieldDegraded, n.DegradedAt}, {webhook.FieldDisabled, n.DisabledAt},
		{webhook.FieldReactivated, n.ReactivatedAt}, {webhook.FieldHealthy, n.HealthyAt},
	}, func(c change) bool { return c.at.IsZero() })
	slices.SortStableFunc(changes, func(a, b change) int { return a.at.Compare(b.at) })
	for _, c := range changes {
		d.line(fact, c.at.UTC().Format("2006-01-02 15:04 MST"), states[c.field].label.in(d.language))
	}
	if n.Changes > int64(len(changes)) {
		d.line(flapped, n.Changes)
	}
}

// explain words the latest failure from its kind alone, since its error may quote the URL or the receiver.
func explain(n *mailqueue.News, language webhook.Language) (cause, step string) {
	code := string(diagnosis.OfFailure(n.Cause, diagnosis.Tenant).Code)
	if _, known := failures["cause."+code]; !known {
		code = string(diagnosis.Unknown)
	}
	failure, remedy := failures["cause."+code].in(language), failures["remedy."+code].in(language)
	switch {
	case strings.HasPrefix(n.Cause, "HTTP "):
		cause = failure + " (" + n.Cause + ")."
	case n.Cause != "":
		cause = failure + "."
	}
	switch n.Field {
	case webhook.FieldDegraded:
		return cause, remedy + " " + thenTest.in(language)
	case webhook.FieldDisabled:
		return cause, remedy + " " + thenReactivate.in(language)
	default:
		return cause, resendMissed.in(language)
	}
}

// plain keeps a tenant's text on its line, and keeps it from reordering the text around it.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
			return ' '
		}
		return r
	}, text)
}
