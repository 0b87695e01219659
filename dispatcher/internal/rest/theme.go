package rest

import "net/http"

var themeRoutes = []route{
	newRoute(operation{
		pattern: "GET /me/theme", id: "getTheme", summary: "Get the portal's name, colour and logo in the caller's namespace",
		status: http.StatusOK,
	}, getTheme),
}

type theme struct {
	Own   bool   `json:"own" doc:"False if the namespace has the installation's theme, and the rest is then empty."`
	Name  string `json:"name"`
	Color string `json:"color" example:"#0f766e"`
	Logo  string `json:"logo" doc:"A data:image/ URL."`
}

func getTheme(c *call, _, _ *none) (out one[theme], _ error) {
	if own := c.Settings.Of(c.request.Caller.Scope.Namespace).Portal; own != nil {
		out.Data = theme{Own: true, Name: own.Name, Color: own.Color, Logo: own.Logo}
	}
	return out, nil
}
