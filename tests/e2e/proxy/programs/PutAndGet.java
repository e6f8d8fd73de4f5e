// usage: java PutAndGet.java FILE URL...
// Uploads the file to each URL, downloads it again, and prints the protocol and the SHA-256 of what came back.
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.HexFormat;

class PutAndGet {
  public static void main(String[] arguments) throws Exception {
    var client = HttpClient.newHttpClient();
    var file = HttpRequest.BodyPublishers.ofFile(Path.of(arguments[0]));
    for (var url : Arrays.copyOfRange(arguments, 1, arguments.length)) {
      client.send(HttpRequest.newBuilder(URI.create(url)).PUT(file).build(), BodyHandlers.discarding());
      var answer = client.send(HttpRequest.newBuilder(URI.create(url)).build(), BodyHandlers.ofByteArray());
      var digest = MessageDigest.getInstance("SHA-256").digest(answer.body());
      System.out.println(answer.version() + " " + HexFormat.of().formatHex(digest));
    }
  }
}
