// Command modelserver stands in for a model server. It answers every request with its Pod's name.
package main

import (
	"flag"
	"io"
	"log"
	"net/http"
	"os"
	"time"
)

func main() {
	address := flag.String("address", ":8000", "Where to serve.")
	flag.Parse()
	pod, err := os.Hostname()
	if err != nil {
		log.Fatal(err)
	}
	server := &http.Server{
		Addr:              *address,
		ReadHeaderTimeout: time.Minute,
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, pod) }),
	}
	log.Fatal(server.ListenAndServe())
}
