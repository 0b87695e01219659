package endpoint

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
)

var decimal = regexp.MustCompile(`^\d{1,9}(\.\d{1,3})?$`)

// ParseKeyRateLimit reads an API key's entry rateLimit. It refuses 0, which could mean no limit or no requests.
func ParseKeyRateLimit(text string) (float64, error) {
	text = strings.TrimSpace(text)
	rate, err := strconv.ParseFloat(text, 64)
	if err != nil || rate == 0 || !decimal.MatchString(text) {
		return 0, errors.New("must be a number of requests a second above 0, such as 100 or 0.5")
	}
	return rate, nil
}
