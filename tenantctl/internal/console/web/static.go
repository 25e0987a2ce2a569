package web

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"net/http"
	"time"
)

var (
	//go:embed static/console.css
	stylesheet []byte
	//go:embed static/console.js
	script []byte
	//go:embed static/icon.svg
	favicon []byte
)

// StaticRoutes serve the files that the layout links to.
func StaticRoutes() []Route {
	return []Route{staticRoute("console.css", stylesheet), staticRoute("console.js", script), staticRoute("icon.svg", favicon)}
}

func staticRoute(name string, content []byte) Route {
	tag := fmt.Sprintf(`"%.8x"`, sha256.Sum256(content))
	serve := func(r *Request) error {
		// The browser asks each time whether its copy is current, so that an upgrade shows at once.
		r.Writer.Header().Set("Cache-Control", "no-cache")
		r.Writer.Header().Set("ETag", tag)
		http.ServeContent(r.Writer, r.HTTP, name, time.Time{}, bytes.NewReader(content))
		return nil
	}
	return Route{Pattern: "GET /static/" + name, Handler: serve, Public: true}
}
