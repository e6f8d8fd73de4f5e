"""Headless Chromium behind the proxy."""
import os
import re
import subprocess


def page_text(folder, proxy, trusted, url):
    """The text of a page's body once it has loaded, in a browser that trusts one more authority."""
    store = folder / ".pki/nssdb"
    store.mkdir(parents=True)
    for words in (["-N", "--empty-password"], ["-A", "-n", "lab", "-t", "C,,", "-i", trusted]):
        subprocess.run(["certutil", "-d", f"sql:{store}", *words], check=True)
    dom = subprocess.run(["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
                          f"--user-data-dir={folder}/browser", f"--proxy-server={proxy.url}", "--dump-dom", url],
                         env={"HOME": str(folder), "PATH": os.environ["PATH"]},
                         capture_output=True, text=True, timeout=200, check=True).stdout
    return re.search("<body.*?>(.*)</body>", dom, re.S)[1].strip()
