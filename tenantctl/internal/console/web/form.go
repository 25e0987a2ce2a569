package web

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"unicode"
)

// CSRFField is the name of the form field that carries a Request's CSRFToken.
const CSRFField = "csrf"

// Form is what the visitor has entered, and what is wrong with it. A page that is rendered shows both in its fields.
type Form struct {
	Values url.Values
	// Errors has a refusal for each field that has one. That of "" is of the whole form, and shows at the top of the page.
	Errors map[string]string
}

// NewForm returns a form that has the values, and no errors.
func NewForm(values url.Values) *Form { return &Form{Values: values, Errors: map[string]string{}} }

// Get returns a field's value, without the space around it.
func (f *Form) Get(name string) string { return strings.TrimSpace(f.Values.Get(name)) }

// Set fills a field in.
func (f *Form) Set(name string, values ...string) { f.Values[name] = values }

// Default fills a field in, unless the visitor has sent it.
func (f *Form) Default(name, value string) {
	if !f.Values.Has(name) {
		f.Set(name, value)
	}
}

// Checked reports whether a checkbox is ticked.
func (f *Form) Checked(name string) bool { return f.Get(name) != "" }

// SetChecked ticks a checkbox, or clears it.
func (f *Form) SetChecked(name string, checked bool) {
	f.Values.Del(name)
	if checked {
		f.Set(name, "on")
	}
}

// List returns the words of a field, which commas, spaces or lines separate. It is never nil, so it can empty a list in the engine.
func (f *Form) List(name string) []string {
	isSeparator := func(r rune) bool { return r == ',' || unicode.IsSpace(r) }
	return append([]string{}, strings.FieldsFunc(strings.Join(f.Values[name], " "), isSeparator)...)
}

// Refuse puts an error beside a field, unless it has one. It does nothing if err is nil. A server that is away is no
// field's fault, so that goes to the top of the page, as does the error of the field "".
func (f *Form) Refuse(field string, err error) {
	if err == nil {
		return
	}
	if isOutage(err) {
		field = ""
	}
	if f.Errors[field] == "" {
		f.Errors[field] = Explain(err)
	}
}

// OK reports whether nothing has been refused.
func (f *Form) OK() bool { return len(f.Errors) == 0 }

// Upload returns the file that was sent in a field of a multipart form, or nil if there is none. The route's MaxBody bounds it.
func (r *Request) Upload(field string) ([]byte, error) {
	file, _, err := r.HTTP.FormFile(field)
	if errors.Is(err, http.ErrMissingFile) || errors.Is(err, http.ErrNotMultipart) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// AnswerCheck answers the script, which posts a form to the URL in its data-check attribute as the visitor types. The
// Form's errors appear beside the fields that the visitor has touched, and the note in the form's data-check-note element.
func (r *Request) AnswerCheck(note string) error {
	answer, err := json.Marshal(struct {
		Errors map[string]string `json:"errors"`
		Note   string            `json:"note"`
	}{r.Form.Errors, note})
	if err != nil {
		return err
	}
	r.send(http.StatusOK, "application/json", answer)
	return nil
}
