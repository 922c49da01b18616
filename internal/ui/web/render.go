package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"

	"jobledger/internal/api/server"
)

//go:embed templates static
var files embed.FS

// templates returns each page's own, by its name, with those that all share.
// They are parsed on first use, so that commands which show no page start sooner.
var templates = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("").Funcs(functions).ParseFS(files, "templates/shared/*.html"))
	names, _ := fs.Glob(files, "templates/*.html") // the pattern is well formed
	all := map[string]*template.Template{}
	for _, name := range names {
		all[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
	}
	return all
})

// version is part of the addresses of the style and the script, so that they can be cached.
func version() string {
	sum := sha256.New()
	for _, name := range []string{"static/style.css", "static/live.js"} {
		content, _ := files.ReadFile(name) // it is embedded
		sum.Write(content)
	}
	return hex.EncodeToString(sum.Sum(nil)[:6])
}

func serveStatic(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "max-age=86400")
	http.ServeFileFS(w, r, files, "static/"+r.PathValue("file"))
}

// render fails only before it has written anything.
func (req *request) render(name string, content any) error {
	var body bytes.Buffer
	if err := templates()[name].ExecuteTemplate(&body, "layout", req.With(content)); err != nil {
		return err
	}
	h, page := req.w.Header(), body.Bytes()
	h.Set("Content-Type", "text/html; charset=utf-8")
	// The size of a compressed page would tell another site how well its query
	// matches the secrets beside it.
	if strings.Contains(req.r.Header.Get("Accept-Encoding"), "gzip") && !strings.HasSuffix(req.r.Header.Get("Sec-Fetch-Site"), "-site") {
		h.Set("Content-Encoding", "gzip")
		page = compressed(page)
	}
	h.Set("Content-Length", strconv.Itoa(len(page)))
	_, _ = server.Paced(req.w, req.code, strideTime).Write(page) // a browser that has left needs no page
	return nil
}

func compressed(content []byte) []byte {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed) // the level is valid
	_, _ = w.Write(content)                           // memory does not fail
	_ = w.Close()
	return out.Bytes()
}

// strideTime is how long a slow browser may stall before it gives up its place.
const strideTime = 10 * time.Second
