#pragma once

#include <functional>
#include <list>
#include <string>

namespace sallyport::web {

/// Shares a server's connections among principals. It does no I/O, and belongs to one thread.
class ConnectionTable {
 public:
  /// A connection's place in the table, for as long as it lives.
  class Entry {
   public:
    Entry(ConnectionTable& table, std::function<void()> close);
    Entry(const Entry&) = delete;
    ~Entry();

    void begin_request();
    /// False if the principal's share is in use. The claim ends with the request.
    bool claim_share(const std::string& principal);
    void end_request();

   private:
    friend class ConnectionTable;

    void close();

    ConnectionTable& table_;
    std::function<void()> close_;
    std::list<Entry*>::iterator position_;
    /// Empty while no share is claimed.
    std::string principal_;
    bool busy_ = false;
    /// A closed connection stays in the table until its handler has returned.
    bool closed_ = false;
  };

  ConnectionTable(std::size_t max_connections, std::size_t principal_share)
      : max_connections_(max_connections), principal_share_(principal_share) {}

  /// If the table is full, closes the oldest connection of the principal that holds the most. Returns false
  /// if handlers whose connections were closed in this way have piled up.
  [[nodiscard]] bool make_room();

  void close_idle();
  void close_all();
  bool empty() const { return entries_.empty(); }

 private:
  std::size_t max_connections_;
  std::size_t principal_share_;
  /// Ordered by the start of their last request, oldest first.
  std::list<Entry*> entries_;
};

}  // namespace sallyport::web
