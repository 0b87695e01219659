package dispatcher

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/entrega-dev/entrega/dispatcher/internal/portal"
	"github.com/entrega-dev/entrega/dispatcher/internal/rest"
)

// completePortal writes the URLs as browsers do.
func (c *Config) completePortal() (err error) {
	if c.PublicURL, err = portal.ParsePublicURL(c.PublicURL); err != nil {
		return fmt.Errorf("--public-url: %w", err)
	}
	if c.PortalSignInURL, err = portal.ParseSignInURL(c.PortalSignInURL); err != nil {
		return fmt.Errorf("--portal-sign-in-url: %w", err)
	}
	origins := make([]string, len(c.AllowOrigins))
	for i, text := range c.AllowOrigins {
		if origins[i], err = portal.ParseOrigin(text); err != nil {
			return fmt.Errorf("--allow-origin: %q: %w", text, err)
		}
	}
	c.AllowOrigins = origins
	return nil
}

// withPortal adds the page to the REST API, and lets the allowed origins call both.
func (d *dispatcher) withPortal(api http.Handler) (http.Handler, error) {
	theme, err := portal.LoadTheme(d.PortalThemeFile)
	if err != nil {
		return nil, fmt.Errorf("--portal-theme: %w", err)
	}
	page := portal.NewHandler(theme, d.AllowOrigins, d.PortalSignInURL, d.signIn.provider != nil)
	api = rest.AllowOrigins(api, d.AllowOrigins)
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if path := req.URL.Path; strings.HasPrefix(path, portal.Path) || path == strings.TrimSuffix(portal.Path, "/") {
			page.ServeHTTP(w, req)
		} else {
			api.ServeHTTP(w, req)
		}
	}), nil
}
