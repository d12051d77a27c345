<?xml version="1.0" encoding="UTF-8"?>
<!-- Starts and stops the server under test. It knows no client. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.github.gantrymq</groupId>
    <artifactId>interop</artifactId>
    <version>0</version>
  </parent>
  <artifactId>harness</artifactId>
</project>
