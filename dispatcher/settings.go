package dispatcher

import (
	"fmt"

	"github.com/entrega-dev/entrega/dispatcher/internal/mailer"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/webhooksettings"
)

// newSettings returns an index in which every namespace has what the flags say.
func (c *Config) newSettings(mail *mailer.Sender) (*webhooksettings.Index, error) {
	defaults, err := endpoint.LoadDefaults(c.EndpointDefaultsFile)
	if err != nil {
		return nil, err
	}
	prefix, err := endpoint.ParseHeaderPrefix(c.HeaderPrefix)
	if err != nil {
		return nil, fmt.Errorf("--header-prefix: %w", err)
	}
	return &webhooksettings.Index{Installation: webhooksettings.Settings{
		Defaults: defaults, HeaderPrefix: prefix, Retention: c.Retention, MailFrom: mail.From, MailLink: mail.Link,
	}}, nil
}
