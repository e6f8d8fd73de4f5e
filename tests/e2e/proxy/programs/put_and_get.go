// usage: go run put_and_get.go FILE URL...
// Uploads the file to each URL, downloads it again, and prints the protocol and the SHA-256 of what came back.
package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	data := must(os.ReadFile(os.Args[1]))
	for _, url := range os.Args[2:] {
		must(http.DefaultClient.Do(must(http.NewRequest("PUT", url, bytes.NewReader(data))))).Body.Close()
		answer := must(http.Get(url))
		fmt.Printf("%s %x\n", answer.Proto, sha256.Sum256(must(io.ReadAll(answer.Body))))
	}
}
