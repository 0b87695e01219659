package webhook

import (
	"strconv"
	"strings"
)

// TimeoutPrefix begins the error of an attempt that ran into its deadline.
const TimeoutPrefix = "timeout"

// These begin the error of an attempt that a broker has refused.
const (
	BrokerLoginPrefix   = "broker refused the credentials"
	BrokerMissingPrefix = "broker has no such destination"
	BrokerRefusalPrefix = "broker refused the message"
)

// causes maps how an error begins to what users are told went wrong. The first match wins.
var causes = [...]struct{ prefix, cause string }{
	{"DNS", "DNS"},
	{"TLS", "TLS"},
	{"timeout: no DNS", "DNS"},
	{"timeout: no TLS", "TLS"},
	{"timeout: no connection", "connection"},
	{"timeout: no acknowledgement", "broker"},
	{TimeoutPrefix, "slow handler"},
	{"egress", "egress guard"},
	{"OAuth2", "OAuth2"},
	{"Filter", "filter"},
	{"Transformation", "transform"},
	{BrokerLoginPrefix, "broker login"},
	{BrokerMissingPrefix, "not found"},
	{BrokerRefusalPrefix, "broker"},
	{MessageInactive, "inactive"},
	{MessageDeleted, "deleted"},
	{MessageExpired, "expired"},
	{MessageCancelled, "cancelled"},
}

// Cause names the kind of a failure, from its error or else its response's status.
func Cause(message string, responseStatus int) string {
	if message == "" {
		return "HTTP " + strconv.Itoa(responseStatus)
	}
	for _, c := range causes {
		if strings.HasPrefix(message, c.prefix) {
			return c.cause
		}
	}
	return "connection"
}
