package keypages

import (
	"fmt"
	"html/template"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
)

var (
	keyPage    = web.MustParse(files, template.FuncMap{"span": span}, "templates/key.html")
	rotatePage = web.MustParse(files, nil, "templates/rotate.html")
)

type keyData struct {
	Name string
	// Key has the secret, which a template must show only through the snippets.
	Key      api.Key
	Client   client
	Clients  []client
	Snippets []web.Snippet
}

// OverlapMark tells one overlap of two secrets from another. It is empty if there is none.
func (d keyData) OverlapMark() string {
	if d.Key.PreviousExpiresAt.IsZero() {
		return ""
	}
	return d.Key.PreviousExpiresAt.UTC().Format(time.RFC3339Nano)
}

func readKey(r *web.Request) (keyData, error) {
	data := keyData{Name: r.PathValue("key"), Clients: clients(), Client: chosenClient(r.Query("client"))}
	engine, err := r.Session.Engine(r.Context())
	if err != nil {
		return data, err
	}
	data.Key, err = engine.Keys().Get(r.Context(), data.Name)
	return data, err
}

func show(r *web.Request) error {
	data, err := readKey(r)
	if err != nil {
		return err
	}
	// A link must not fill this in, since the settings send the secret there.
	r.Form.Set("api_url")
	return r.Render(keyPage, "Key "+data.Name, data)
}

func reveal(r *web.Request) error {
	data, err := readKey(r)
	if err != nil {
		return err
	}
	data.Snippets = settingsFor(r, data)
	return r.Render(keyPage, "Key "+data.Name, data)
}

func askRotate(r *web.Request) error {
	data, err := readKey(r)
	if err != nil {
		return err
	}
	r.Form.Default("overlap", "24h")
	return r.Render(rotatePage, fmt.Sprintf("Rotate the key %s?", data.Name), data)
}

func rotate(r *web.Request) error {
	name := r.PathValue("key")
	overlap, err := parseSpan(r.Form.Get("overlap"))
	if err != nil {
		r.Form.Refuse("overlap", err)
		return askRotate(r)
	}
	engine, err := r.Session.Engine(r.Context())
	if err != nil {
		return err
	}
	data, err := readKey(r)
	if err != nil {
		return err
	}
	// A form that is sent twice, or from a page that was left open, would otherwise end the secret that clients have.
	if r.Form.Get("seen") != data.OverlapMark() {
		r.Form.Refuse("", fault.Usage("The key has changed since you opened this page, so it was not rotated now. "+
			"Go on only if it needs yet another secret."))
		return askRotate(r)
	}
	_, err = engine.Keys().Rotate(r.Context(), name, api.RotateRequest{Overlap: &overlap, Force: data.OverlapMark() != ""})
	if err != nil {
		r.Form.Refuse("overlap", err)
		return askRotate(r)
	}
	message := "The key has a new secret, and the old one has ended. Give its clients the new settings."
	if overlap > 0 {
		message = fmt.Sprintf("The key has a new secret. Give its clients the new settings within %s.", span(overlap))
	}
	return r.Redirect(r.URL("/keys/"+name), message)
}

// askDelete does not read the key, which a suspended tenant may delete but not read.
func askDelete(r *web.Request) error {
	name := r.PathValue("key")
	keys, err := listKeys(r)
	if err != nil {
		return err
	}
	if !hasKey(keys, name) {
		return web.NotFound("There is no key named %.80q. It may have been deleted.", name)
	}
	question := web.Confirmation{
		Title:  fmt.Sprintf("Delete the key %s?", name),
		Text:   "This cannot be undone. The records that the key added stay, unless they expire by themselves.",
		Losses: []string{"Its secret ends, so every client that has it is refused from then on."},
		Button: "Delete key", Cancel: r.URL("/keys"),
	}
	if name == defaultKey {
		question.Type = name
		question.Losses = append(question.Losses,
			"The console and tenantctl use this key. They show and change no records until a key named default is made again.")
	}
	return r.Confirm(question)
}

func deleteKey(r *web.Request) error {
	name := r.PathValue("key")
	if name == defaultKey && !r.Typed(name) {
		return askDelete(r)
	}
	engine, err := r.Session.Engine(r.Context())
	if err != nil {
		return err
	}
	err = engine.Keys().Delete(r.Context(), name)
	if err != nil {
		return err
	}
	return r.Redirect(r.URL("/keys"), fmt.Sprintf("The key %s is deleted.", name))
}

// span writes a length of time in the largest unit that it is a whole number of.
func span(seconds api.Seconds) string {
	const day = 24 * time.Hour
	switch d := seconds.Duration(); {
	case d%day == 0:
		return web.Count(int(d/day), "day")
	case d%time.Hour == 0:
		return web.Count(int(d/time.Hour), "hour")
	case d%time.Minute == 0:
		return web.Count(int(d/time.Minute), "minute")
	}
	return web.Count(int(seconds), "second")
}
