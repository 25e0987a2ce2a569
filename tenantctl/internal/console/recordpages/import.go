package recordpages

import (
	"encoding/base64"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/internal/textfile"
	"github.com/tenantzone/tenantzone/internal/zonefile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
)

var (
	importPage  = web.MustParse(templates, nil, "templates/import.html")
	previewPage = web.MustParse(templates, nil, "templates/preview.html")
)

const (
	maxImportBytes = 4 << 20
	// maxImportForm has room for a refused text beside the file that replaces it.
	maxImportForm = 3 * maxImportBytes
	// importPatience lets an import of many updates wait for the tenant's rate.
	importPatience = 10 * time.Second
)

var dotlessReadings = map[string]zonefile.Dotless{"full": zonefile.DotlessIsFull, "relative": zonefile.DotlessIsRelative}

type importData struct {
	Zones    []web.Option
	Share    string
	MayPrune bool
}

type previewData struct {
	Zone string
	// Source is the text in base64, which a browser sends back byte for byte. So the console keeps nothing between the steps.
	Source, Fingerprint     string
	Added, Removed, Retimed int
	Notes                   []string
	Changes                 []records.Change
	Pager                   web.Pager
	// Outdated means that the visitor confirmed another plan than this.
	Outdated bool
}

func showImport(r request) error {
	return r.Render(importPage, "Import records", importData{r.zoneOptions(), r.share(), r.key.Transfer})
}

// importZone is each step after the first: the preview and its pages, the way back, and the import itself.
func importZone(r request) error {
	operation, err := r.importOperation()
	if err != nil || r.Form.Get("step") == "back" {
		return r.backToImport(operation, err)
	}
	plan, err := operation.Apply(r.Context(), r.publisher, true)
	if err == nil {
		err = r.checkShareOfAll(plan)
	}
	if err != nil {
		return r.backToImport(operation, err)
	}
	if r.Form.Get("step") != "apply" {
		return r.Render(previewPage, "Preview the import", r.preview(operation, plan))
	}
	if plan.Fingerprint() != r.Form.Get("plan") {
		data := r.preview(operation, plan)
		data.Outdated = true
		return r.RenderStatus(http.StatusConflict, previewPage, "Preview the import", data)
	}

	r.publisher.Client.RetryFor = importPatience
	result, err := records.Approved{Operation: operation, Preview: plan}.Apply(r.Context(), r.publisher, false)
	if err != nil && len(result.Changes) > 0 {
		err = partlyDone(result, err)
	}
	if err != nil {
		return r.backToImport(operation, err)
	}
	message := "Imported into " + withoutDot(operation.Zone) + ", with " + web.Count(len(result.Changes), "change") + "."
	return r.Redirect(r.URL("/records", "zone", operation.Zone), message)
}

// importOperation reads the form. With an error, the operation still has any text that can be given back.
func (r request) importOperation() (records.ImportText, error) {
	operation := records.ImportText{Prune: r.Form.Checked("prune"), Dotless: dotlessReadings[r.Form.Get("dotless")]}
	text, err := r.importText()
	if err != nil {
		return operation, err
	}
	if len(text) > maxImportBytes {
		return operation, fault.Usage("the file is over %d MiB: import it with `tenantctl dns import`", maxImportBytes>>20)
	}
	operation.Text = text
	zone := r.Form.Get("zone")
	if own := zonefile.Zone(text); zone == "" && slices.Contains(r.publisher.Zones, own) {
		zone = own
	}
	operation.Zone, err = r.zone(zone)
	return operation, err
}

// importText returns the text of an earlier step, or the uploaded file, or what was pasted.
func (r request) importText() (string, error) {
	if source := r.Form.Get("source"); source != "" {
		text, err := base64.RawURLEncoding.DecodeString(source)
		if err != nil {
			return "", fault.Usage("the preview came back damaged: give the file again")
		}
		return string(text), nil
	}
	raw, err := r.Upload("file")
	if len(raw) == 0 {
		raw = []byte(r.Form.Values.Get("text"))
	}
	return textfile.Decode(raw), err
}

// checkShareOfAll refuses a plan that the DNS server would stop halfway.
func (r request) checkShareOfAll(plan records.Result) error {
	if r.share() == "" {
		return nil
	}
	for _, c := range plan.Changes {
		if c.Action == records.Raised {
			return fault.Refused("The file's SOA would raise the serial of the whole zone, so take it out. %s", r.share())
		}
		rrtype, err := records.ParseType(c.Type)
		if err != nil {
			return err
		}
		if err := r.checkShare(c.Name, rrtype); err != nil {
			return err
		}
	}
	return nil
}

// backToImport shows the first step again, with an uploaded file as text that can be mended there. err may be nil.
func (r request) backToImport(operation records.ImportText, err error) error {
	// A browser would change text that is not UTF-8, so such a file has to be uploaded again.
	if utf8.ValidString(operation.Text) && !strings.Contains(operation.Text, "\x00") {
		r.Form.Set("text", operation.Text)
	}
	if errors.Is(err, zonefile.ErrDotless) {
		r.Form.Refuse("dotless", fault.Usage("say how such names are meant"))
	}
	if err != nil && !fault.Is(err, fault.KindUnavailable) {
		err = inConsoleWords(err)
	}
	r.Form.Refuse("text", err)
	return showImport(r)
}

func (r request) preview(operation records.ImportText, plan records.Result) previewData {
	data := previewData{
		Zone: operation.Zone, Source: base64.RawURLEncoding.EncodeToString([]byte(operation.Text)),
		Fingerprint: plan.Fingerprint(), Notes: plan.Notes,
	}
	// What goes comes first, so that it is never on a later page than what is added.
	var going, others []records.Change
	counts := map[records.Action]int{}
	for _, c := range plan.Changes {
		counts[c.Action]++
		if c.Action == records.Removed {
			going = append(going, c)
		} else {
			others = append(others, c)
		}
	}
	data.Added, data.Removed, data.Retimed = counts[records.Added], counts[records.Removed], counts[records.Retimed]
	data.Changes, data.Pager = web.Paginate(r.Request, slices.Concat(going, others))
	return data
}
